// From an ONNX file to its results, by the commands and by the C interface.

#include <filesystem>

#include "common/npy.h"
#include "common/text.h"
#include "tests/support/application.h"
#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"
#include "tests/support/tensors.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

const std::string kTwoLayers = R"(
  (float[batch,24] x, float[24,24] w1, float[24] wb, float[24,24] w2, float[24,24] w3)
  => (float[batch,24] y) {
    third = Constant<value = float {3}>()
    a = Gemm(x, w1, wb)  b = Relu(a)  c = Gemm(b, w2, wb)  d = Relu(c)
    e = MatMul(d, w3)  f = Div(e, third)  y = Softmax(f)
  })";

TEST_CASE("a model is tuned, compiled and run", "[slow]") {
  const Sandbox sandbox;
  WriteModel(kTwoLayers);
  CheckRefused("tune model.onnx", "add --dim batch=N");
  CHECK(TiletuneJson("model stats model.onnx")["missing_dims"][0] == "batch");
  const auto stats = TiletuneJson("model stats model.onnx --dim batch=5");
  CHECK(stats["parameters"] == 3 * 24 * 24 + 24);
  CHECK(stats["flops"] == 3 * 2 * 5 * 24 * 24);
  CHECK(stats["operators"]["Gemm"] == 2);
  CHECK(stats["workloads"][0]["workload"] == "packed_dense:m=5,n=24,k=24,epilogue=bias+relu");
  CHECK(stats["workloads"][0]["count"] == 2);

  const std::string compile = "model compile model.onnx --dim batch=5 -o model.ttpkg";
  CHECK_THAT(Tiletune(compile).err,
             Says("default config is used for 2 of 2 workloads") && Says(":\n  packed_dense:m=5"));
  CHECK(Tiletune(compile + " --require-tuned").status == 1);
  CHECK(TiletuneJson("tune model.onnx --dim batch=5 --trials 3")["results"].size() == 2);
  TiletuneJson(compile + " --require-tuned");

  model::OnnxGraph graph = model::ReadOnnx("model.onnx");
  SetDims(graph, {{"batch", 5}});
  const Tensors inputs = RandomInputs(graph);
  const Tensors expected = RunInOnnxRuntime("model.onnx", inputs);
  CheckClose(RunPackage(graph, inputs, ""), expected, 1e-5);
  WriteFile("short.npy", FormatNpy(Tensor::Zeros(Element::kF32, {4, 24})));
  CheckRefused("model run model.ttpkg --input x=short.npy", "must be (5, 24)");
  CheckRefused("model run model.ttpkg --input z=short.npy", "NAME is x");

  CHECK(TiletuneJson(
            "model convert model.onnx -o out.onnx")["rules"]["division to multiplication"] == 1);
  CheckClose(RunInOnnxRuntime("out.onnx", inputs), expected, 1e-5);
}

TEST_CASE("what is decided for a whole model is logged, and used again from any copy of the log",
          "[slow]") {
  const Sandbox sandbox;
  WriteModel(R"((float[1,16,20,20] x, float[16,1,5,5] w) => (float[] y) {
    a = Conv<group = 16>(x, w)  y = Relu(a) })");
  const auto tuned = TiletuneJson("model compile model.onnx --tune 2s -o model.ttpkg");
  CHECK(tuned.at("graph_tuning").at("seconds") <= tuned.at("graph_tuning").at("untuned_seconds"));
  CHECK(Sql("SELECT answers AS x FROM decisions") == Words{tuned.at("decisions").dump()});

  // No measurement would choose this.
  const nlohmann::json answers = {{"form of conv:h=20,w=20,c=16,n=16,kernel=5x5,groups=16", "map"}};
  Sql(fmt::format("UPDATE decisions SET answers = '{}'", answers.dump()));
  TiletuneJson("db merge tiletune.db --db merged.db");
  TiletuneJson("db export -o lines.jsonl");
  TiletuneJson("db import lines.jsonl --db read.db");
  for (const std::string log : {"tiletune.db", "merged.db", "read.db"}) {
    const auto again = TiletuneJson("model compile model.onnx -o model.ttpkg --db " + log);
    CHECK(again.at("decisions") == answers);
    CHECK(again.at("workloads").empty());
  }
  CHECK(TiletuneJson("model run model.ttpkg --check model.onnx").at("outcome") == "ok");
}

TEST_CASE("unsupported operators are all listed, and stop only compile") {
  const Sandbox sandbox;
  WriteModel(R"((float[4,4] x, float[4,8] w) => (float[] y, float[] z) {
    a = MatMul(x, w)  y = Hardmax<strange = 1>(a)  z = Det(x) })");
  CHECK(TiletuneJson("model stats model.onnx")["unsupported"].size() == 2);
  const Finished tuned = Tiletune("tune model.onnx --trials 1 --json");
  REQUIRE(tuned.status == 0);
  CHECK(tuned.Json()["results"].size() == 1);
  CHECK_THAT(tuned.err, Says("\n  Hardmax 'y'") && Says("\n  Det 'z'"));
  CheckRefused("model compile model.onnx -o model.ttpkg", "Hardmax 'y'");
  CheckRefused("model compile model.onnx -o model.ttpkg", "Det 'z'");
  CHECK_FALSE(fs::exists("model.ttpkg"));
}

TEST_CASE("a model with nothing to tune does not stand for the whole log") {
  const Sandbox sandbox;
  TiletuneJson("tune dense:m=4,n=4,k=4 --trials 1");
  WriteModel("(float[4] x) => (float[4] y) { y = Relu(x) }");
  for (const std::string command : {"tune", "best", "report -o r.html", "export --name k -o lib"}) {
    const Finished finished = Tiletune(command + " model.onnx");
    CHECK_THAT(finished.err, Says("no workload to tune"));
    CHECK_THAT(finished.out, !Says("dense:"));
    CHECK(finished.status == (command == "tune" ? 0 : 2));
  }
}

TEST_CASE("tune and compile plan the same workloads within a limit on the workspace", "[slow]") {
  const Sandbox sandbox;
  WriteModel(R"((float[1,32,28,28] x, float[32,32,3,3] w) => (float[] y) {
    y = Conv<pads = [1,1,1,1]>(x, w) })");
  const std::string options = GENERATE(as<std::string>(), "", " --fast-math") +
                              " model.onnx --max-workspace " + GENERATE("300KiB", "600KiB", "4MiB");
  TiletuneJson("tune --trials 1" + options);
  CHECK(TiletuneJson("model compile --require-tuned -o model.ttpkg" +
                     options)["workloads"][0]["config_source"] == "log");
}

TEST_CASE("the guards around a model's many buffers do not count as memory") {
  const Sandbox sandbox;
  std::string inputs = "float[32,32] t0";
  std::string nodes;
  for (int i = 0; i < 400; ++i) {
    inputs += fmt::format(", float[32,32] w{0}, float[32] wb{0}", i);
    nodes += fmt::format("g{0} = Gemm(t{0}, w{0}, wb{0})  t{1} = Tanh(g{0})\n", i, i + 1);
  }
  WriteModel(fmt::format("({}) => (float[] t400) {{ {} }}", inputs, nodes));
  const ListeningAgent agent("state", {"--memory-mb", "256"});
  TiletuneJson("model compile model.onnx -o model.ttpkg");
  CHECK(TiletuneJson("model run model.ttpkg --time 1ms --agent " + agent.pairing_file)["outcome"] ==
        "ok");
}

TEST_CASE("a check names the first layer that departs") {
  const Sandbox sandbox;
  model::OnnxGraph graph = ParseModel(kTwoLayers);
  WriteOnnx(graph, "model.onnx");
  TiletuneJson("model compile model.onnx --dim batch=2 -o model.ttpkg");
  Freeze(graph, "w2", *graph.constants.at("w3"));
  WriteOnnx(graph, "other.onnx");
  const Finished finished = Tiletune("model run model.ttpkg --check other.onnx --json");
  CHECK(finished.status == 1);
  CHECK(finished.Json()["outcome"] == "wrong_result");
  CHECK(finished.Json()["first_departure"] == "c");
}

TEST_CASE("a C program runs a package, which refuses what would go wrong") {
  const Sandbox sandbox;
  WriteModel(R"((int64[3] rows) => (float[3,1] y) {
    table = Constant<value = float[4,2] {1,2, 3,4, 5,6, 7,8}>()
    weight = Constant<value = float[2,1] {10, 1}>()
    a = Gather(table, rows)  y = MatMul(a, weight) })");
  TiletuneJson("model compile model.onnx -o model.ttpkg");
  BuildWithRuntime(TEST_SOURCES "/e2e/model.c", "application");
  CHECK(Succeed({"./application", "model.ttpkg", "3", "0", "-3"}) ==
        "rows is int64[3]\n78 12 34, with 0 allocations\n");
  BuildWithRuntime(TEST_SOURCES "/../docs/examples/model.c", "example");
  CHECK(Succeed({"./example", "model.ttpkg"}) ==
        "input rows: int64[3]\noutput y: float32[3][1]\nit has run\n");
  const auto complaint = [](const std::string& package, const std::string& index = "0") {
    return Process({"./application", package, index}).Wait().err;
  };
  for (const char* index : {"4", "-5", "4294967296"})
    CHECK_THAT(complaint("model.ttpkg", index),
               Says("Gather node 'a' has an index outside -4 to 3"));
  WriteFile("rows.npy", FormatNpy(TensorOf(Element::kI64, {0, 4, 0})));
  CheckRefused("model run model.ttpkg --input rows.npy", "index outside -4 to 3");

  const std::string whole = ReadFile("model.ttpkg");
  for (size_t at = 8; at < whole.size(); at += whole.size() / 20) {
    std::string damaged = whole;
    damaged[at] ^= 1;
    for (const std::string& bytes : {damaged, whole.substr(0, at)}) {
      WriteFile("bad.ttpkg", bytes);
      CHECK_THAT(complaint("bad.ttpkg"), Says("damaged or cut short"));
    }
  }
  TiletuneJson("model compile model.onnx -o arm.ttpkg" + SnapshotOf("aarch64", "fp asimd"));
  CHECK_THAT(complaint("arm.ttpkg"), Says("aarch64"));
  CheckRefused("model run arm.ttpkg", "compile it for that device");
}

TEST_CASE("models from real exporters match ONNX Runtime, here, on aarch64 and on a GPU",
          "[slow]") {
  const char* data = std::getenv("TILETUNE_TEST_DATA");
  if (data == nullptr || !fs::exists(fs::path(data) / "onnx"))
    Skip("TILETUNE_TEST_DATA has no onnx folder");
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  Words worker = Emulated("cortex-a76", "tiletune-worker");
  worker.insert(worker.begin(), "--worker");
  const ListeningAgent arm("arm", worker, Emulated("cortex-a76", "tiletune-agent"));
  for (const fs::path& file :
       std::vector<fs::path>(fs::directory_iterator(fs::path(data) / "onnx"), {})) {
    INFO(file);
    fs::copy_file(file, "model.onnx", fs::copy_options::overwrite_existing);
    fs::permissions("model.onnx", fs::perms::owner_write, fs::perm_options::add);
    model::OnnxGraph graph = model::ReadOnnx(file);
    std::string dims;
    for (int extent = 3; const std::string& name : SymbolicDims(graph)) {
      dims += fmt::format(" --dim {}={}", name, extent);
      SetDims(graph, {{name, std::exchange(extent, 7)}});
    }
    const Tensors inputs = RandomInputs(graph);
    const Tensors expected = RunInOnnxRuntime(file, inputs);
    // A quantised result may be a step or two off, as the sums are exact here and not there.
    const double tolerance = file.string().find("int8") != std::string::npos ? 0.02 : 1e-4;
    for (const std::string& device :
         Words{"", " --agent " + arm.pairing_file, " --device vulkan"}) {
      TiletuneJson("model compile model.onnx -o model.ttpkg" + dims + device);
      CheckClose(RunPackage(graph, inputs, " --time 10ms" + device), expected, tolerance);
    }
    TiletuneJson("model convert model.onnx -o out.onnx");
    CheckClose(RunInOnnxRuntime("out.onnx", inputs), expected, tolerance);
  }
}

}  // namespace
}  // namespace tiletune
