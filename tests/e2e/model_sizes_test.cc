// Models with open sizes and with state, through the commands and the C API.

#include <thread>

#include "agent/runtime/tiletune_runtime.h"
#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"
#include "tests/support/tensors.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune {
namespace {

const std::string kMasked = R"((float[batch,seq,24] x, float[batch,seq,1] mask, float[24,40] w)
  => (float[batch,seq,40] y) { p = MatMul(x, w)  y = Mul(p, mask) })";
const std::string kMaskedDims = " --dim batch=1..4 --dim seq=1..64 --usual seq=4/32";

// Each row of y is the sum of all the rows so far.
const std::string kCached =
    R"((float[rows,4] x, float[past,4] past) => (float[] y, float[] present) {
  present = Concat<axis = 0>(past, x)
  axes = Constant<value = int64[1] {0}>()  sum = ReduceSum(present, axes)
  shape = Shape(x)  y = Expand(sum, shape) })";
const std::string kCachedDims = " --dim rows=1..8 --dim past=0..9 --state present=past";

Tensors InputsAt(model::OnnxGraph graph, const std::map<std::string, int64_t>& extents) {
  SetDims(graph, extents);
  return RandomInputs(graph);
}

// Of a model whose inputs and output are rows of four floats.
class Rows {
 public:
  explicit Rows(const tiletune_model* model) : context_(tiletune_context_create(model)) {}
  Rows(const Rows&) = delete;
  ~Rows() { tiletune_context_destroy(context_); }

  tiletune_context* context() const { return context_; }

  // The output's first element, or else the error.
  std::string Feed(int64_t rows, float value) const {
    const std::vector x(rows * 4, value);
    std::vector<float> y(rows * 4);
    const std::array<int64_t, 2> shape = {rows, 4};
    const bool fails =
        tiletune_context_set_shapes(context_, std::array{shape.data()}.data()) != 0 ||
        tiletune_context_run(context_, std::array<const void*, 1>{x.data()}.data(),
                             std::array<void*, 1>{y.data()}.data(), nullptr) != 0;
    return fails ? tiletune_error() : fmt::format("{}", y[0]);
  }

 private:
  tiletune_context* const context_;
};

using OpenModel = std::unique_ptr<tiletune_model, void (*)(tiletune_model*)>;

OpenModel OpenPackage() {
  return {tiletune_model_open("model.ttpkg", nullptr), tiletune_model_close};
}

TEST_CASE("one package is tuned for a range of sizes, and serves them all", "[slow]") {
  const Sandbox sandbox;
  WriteModel(kMasked);
  const auto compiled =
      TiletuneJson("model compile model.onnx --tune 2s -o model.ttpkg" + kMaskedDims);
  CHECK(compiled["check"]["outcome"] == "ok");
  CHECK(compiled["workloads"].size() > 2);
  TiletuneJson("model compile model.onnx --require-tuned -o model.ttpkg" + kMaskedDims);
  const model::OnnxGraph graph = model::ReadOnnx("model.onnx");
  for (const auto& [batch, seq] : {std::pair(1, 1), {3, 7}, {4, 64}}) {
    const Tensors inputs = InputsAt(graph, {{"batch", batch}, {"seq", seq}});
    CheckClose(RunPackage(graph, inputs, " --time 1ms"), RunInOnnxRuntime("model.onnx", inputs),
               1e-5);
  }
}

TEST_CASE("the commands show open sizes, and name the dimension that is at fault") {
  const Sandbox sandbox;
  WriteModel(kMasked);
  CHECK(TiletuneJson("model stats model.onnx" + kMaskedDims)["flops"] == 2 * 32 * 24 * 40);
  TiletuneJson("model compile model.onnx -o model.ttpkg" + kMaskedDims);
  TiletuneJson("model link model.ttpkg -o linked.ttpkg");
  const auto output = TiletuneJson("model info linked.ttpkg")["models"][0]["outputs"][0];
  CHECK(output["shape"] == nlohmann::json{4, 64, 40});
  CHECK(output["dims"] == nlohmann::json{"batch", "seq", 40});
  CHECK(TiletuneJson("model run linked.ttpkg --time 1ms")["outputs"][0]["shape"] ==
        nlohmann::json{1, 32, 40});
  for (const std::string how : {" --time 1ms", " --static"}) {
    double flops = 0;
    for (const auto& layer :
         nlohmann::json(TiletuneJson("model perf linked.ttpkg" + how)["layers"]))
      flops += layer["kind"] == "matmul" ? layer["flops"].get<double>() : 0;
    CHECK(flops == 2 * 32 * 24 * 40);
  }

  WriteFile("x.npy", FormatNpy(Tensor::Zeros(Element::kF32, {2, 65, 24})));
  CheckRefused("model run model.ttpkg --input x=x.npy", "'seq'");
  WriteFile("x.npy", FormatNpy(Tensor::Zeros(Element::kF32, {2, 5, 24})));
  WriteFile("mask.npy", FormatNpy(Tensor::Zeros(Element::kF32, {3, 5, 1})));
  CheckRefused("model run model.ttpkg --input x=x.npy --input mask=mask.npy", "'batch'");
  for (const auto& [options, reason] : std::vector<std::pair<std::string, std::string>>{
           {"--dim seq=9..3", "NAME=MIN..MAX"},
           {"--dim seq=1..", "NAME=MIN..MAX"},
           {"--dim seq=1..8 --usual seq=9", "outside 1..8"},
           {"--usual seq=9", "needs bounds"},
           {"--dim seq=1..2000000000", "smaller"},
           {"--dim seq=4 --state y=z", "the inputs are x, mask"},
           {"--dim seq=4 --state z=x", "the outputs are y"},
           {"--dim seq=4 --state y=x", "cannot feed 'y'"}})
    CheckRefused("model compile model.onnx -o bad.ttpkg --dim batch=1 " + options, reason);
}

TEST_CASE("a step whose indices may need more than 32 bits at some sizes leaves the GPU") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  WriteModel(R"((float[a,b,a,c,c] x, float[a,d,a,c,c] z) => (float[] y) {
    both = Concat<axis = 1>(z, x)  turned = Transpose<perm = [3,4,0,2,1]>(both)
    shape = Constant<value_ints = [-1,16,8,1]>()  y = Reshape(turned, shape) })");
  TiletuneJson(
      "model compile model.onnx -o model.ttpkg --device vulkan --dim a=4..9 --dim b=0..3 "
      "--dim c=2..11 --dim d=1..17");
  const Tensors inputs =
      InputsAt(model::ReadOnnx("model.onnx"), {{"a", 4}, {"b", 1}, {"c", 4}, {"d", 2}});
  CheckClose(RunPackage(model::ReadOnnx("model.onnx"), inputs, " --time 1ms"),
             RunInOnnxRuntime("model.onnx", inputs), 0);
}

TEST_CASE("a state lasts from step to step, on any device", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  Words worker = Emulated("cortex-a15", "tiletune-worker");
  worker.insert(worker.begin(), "--worker");
  const ListeningAgent arm("arm", worker, Emulated("cortex-a15", "tiletune-agent"));
  WriteModel(R"((float[1,4] x, float[1,4] h, float[past,4] past)
    => (float[] y, float[1,4] next, float[] present) {
    next = Add(h, x)  present = Concat<axis = 0>(past, next)
    y = ReduceSum<keepdims = 0>(present) })");
  WriteFile("x.npy", FormatNpy(model::Tabulate(Element::kF32, {4, 1, 4},
                                               [](size_t i) { return i / 4 + 1; })));
  const std::string compile =
      "model compile model.onnx -o model.ttpkg --state next=h --state present=past";
  const std::string run = "model run model.ttpkg --steps --input x.npy --output y.npy --time 1ms";
  for (const std::string& device : Words{"", " --agent " + arm.pairing_file, " --device vulkan"}) {
    INFO(device);
    TiletuneJson(compile + " --dim past=0..3" + device);
    CHECK(TiletuneJson(run + " --check model.onnx" + device)["outcome"] == "ok");
    CHECK(ValuesOf(ParseNpy(ReadFile("y.npy"), Element::kF32, "y")) == Numbers{4, 16, 40, 80});
    TiletuneJson(compile + " --dim past=0..2" + device);
    CheckRefused(run + device, "at step 4, the state's dimension 'past'");
  }
}

TEST_CASE("contexts share a model, and each has a cache that a failure leaves as it was") {
  const Sandbox sandbox;
  WriteModel(kCached);
  TiletuneJson("model compile model.onnx -o model.ttpkg" + kCachedDims);
  OpenModel model = OpenPackage();
  REQUIRE(model != nullptr);
  CHECK((tiletune_model_inputs(model.get()) == 1 && tiletune_model_outputs(model.get()) == 1));
  const tiletune_dimension rows = *tiletune_model_dimension(model.get(), 0, 0);
  CHECK((rows.name == std::string("rows") && rows.min == 1 && rows.max == 8));
  CHECK(tiletune_model_dimension(model.get(), 0, 1) == nullptr);
  const Rows a(model.get());
  const Rows b(model.get());
  model.reset();

  CHECK(a.Feed(3, 1) == "3");
  CHECK(b.Feed(1, 100) == "100");
  CHECK_THAT(a.Feed(9, 1), Says("'rows'") && Says("8"));
  CHECK(a.Feed(8, 2) == "19");
  CHECK_THAT(a.Feed(1, 1), Says("'past'"));
  CHECK(tiletune_context_truncate(a.context(), 12) != 0);
  CHECK(tiletune_context_truncate(a.context(), 4) == 0);
  CHECK(a.Feed(1, 10) == "15");
  CHECK(tiletune_context_reset(a.context()) == 0);
  CHECK(a.Feed(2, 7) == "14");
  CHECK(b.Feed(1, 1) == "101");

  const auto count_wrong = [](const Rows& own, int value) {
    int wrong = 0;
    for (int i = 0; i < 2000; ++i) {
      if (i % 9 == 0) tiletune_context_reset(own.context());
      if (own.Feed(1, static_cast<float>(value)) != std::to_string((i % 9 + 1) * value)) ++wrong;
    }
    return wrong;
  };
  int wrong = -1;
  std::thread other([&] { wrong = count_wrong(b, 3); });
  CHECK(count_wrong(a, 5) == 0);
  other.join();
  CHECK(wrong == 0);

  BuildWithRuntime(TEST_SOURCES "/../docs/examples/stream.c", "example");
  CHECK(Succeed({"./example"}) ==
        "3 rows, starting with 3\n1 rows, starting with 13\n1 rows, starting with 23\n");
}

TEST_CASE("a run that fails half way leaves a state of a fixed size as it was") {
  const Sandbox sandbox;
  WriteModel(R"((float[1,4] x, float[1,4] h) => (float[] y, float[1,4] next) {
    next = Add(h, x)  table = Constant<value = float[4] {0, 10, 20, 30}>()
    places = Cast<to = 7>(next)  y = Gather(table, places) })");
  TiletuneJson("model compile model.onnx -o model.ttpkg --state next=h");
  const Rows rows(OpenPackage().get());
  CHECK(rows.Feed(1, 1) == "10");
  CHECK_THAT(rows.Feed(1, 5), Says("index outside"));
  CHECK(tiletune_context_truncate(rows.context(), 1) != 0);
  CHECK(rows.Feed(1, 2) == "30");
}

TEST_CASE("a first run that fails leaves no rows in a cache, and the outputs' bytes are true") {
  const Sandbox sandbox;
  WriteModel(R"((float[1] x, float[past] mask, float[past] past) => (int64[] y, float[] present) {
    present = Concat<axis = 0>(past, x)  sum = ReduceSum(present)
    table = Constant<value = int64[4] {0, 10, 20, 30}>()
    place = Cast<to = 7>(sum)  picked = Gather(table, place)
    marked = NonZero(mask)  y = Add(marked, picked) })");
  TiletuneJson("model compile model.onnx -o model.ttpkg --dim past=0..3 --state present=past");
  const Rows rows(OpenPackage().get());
  std::array<int64_t, 3> y{};
  const auto run = [&](float x, int64_t past) {
    const std::array<float, 3> mask = {1, 0, 0};
    const std::array<const int64_t*, 2> shapes = {nullptr, &past};
    REQUIRE(tiletune_context_set_shapes(rows.context(), shapes.data()) == 0);
    return tiletune_context_run(rows.context(), std::array<const void*, 2>{&x, mask.data()}.data(),
                                std::array<void*, 1>{y.data()}.data(), nullptr);
  };
  CHECK(run(50, 0) != 0);
  REQUIRE(run(1, 2) == 0);
  CHECK(y[0] == 10);
  const tiletune_tensor& output = *tiletune_context_output(rows.context(), 0);
  CHECK(output.bytes == 8);
  CHECK(tiletune_context_run(rows.context(), nullptr, nullptr, nullptr) != 0);
  CHECK(output.bytes == static_cast<size_t>(output.shape[1] * 8));
}

TEST_CASE("caches of different lengths are not cut back to one") {
  const Sandbox sandbox;
  WriteModel(R"((float[1,4] x, float[m,4] a, float[n,4] b) => (float[] y, float[] c, float[] d) {
    c = Concat<axis = 0>(a, x)  d = Concat<axis = 0>(b, x, x)
    axes = Constant<value = int64[1] {0}>()  y = ReduceSum(d, axes) })");
  TiletuneJson(
      "model compile model.onnx -o model.ttpkg --dim m=0..9 --dim n=0..9 --state c=a --state d=b");
  const Rows rows(OpenPackage().get());
  CHECK(rows.Feed(1, 1) == "2");
  CHECK(tiletune_context_truncate(rows.context(), 1) != 0);
  CHECK_THAT(tiletune_error(), Says("'m'") && Says("'n'"));
  CHECK(rows.Feed(1, 2) == "6");
}

TEST_CASE("a cache that the model crops does not grow in place") {
  const Sandbox sandbox;
  WriteModel(R"((float[1,4] x, float[past,4] past) => (float[] y, float[] present) {
    pads = Constant<value = int64[4] {0, 0, -1, 0}>()  present = Pad(past, pads)  y = Relu(x) })");
  TiletuneJson("model compile model.onnx -o model.ttpkg --dim past=2..9 --state present=past");
  CHECK(TiletuneJson("model info model.ttpkg")["models"][0]["states"][0]["grows"] == false);
}

TEST_CASE("to set the shapes and run allocates nothing") {
  const Sandbox sandbox;
  WriteModel(R"((int64[n] rows) => (float[n,1] y) {
    table = Constant<value = float[4,2] {1,2, 3,4, 5,6, 7,8}>()
    weight = Constant<value = float[2,1] {10, 1}>()
    a = Gather(table, rows)  y = MatMul(a, weight) })");
  TiletuneJson("model compile model.onnx --dim n=0..3 -o model.ttpkg");
  BuildWithRuntime(TEST_SOURCES "/e2e/model.c", "application");
  CHECK_THAT(Succeed({"./application", "model.ttpkg", "3", "1"}),
             Says("78 34 0, with 0 allocations"));
  CHECK_THAT(Succeed({"./application", "model.ttpkg"}), Says("0 0 0, with 0 allocations"));
}

TEST_CASE("rows of four join a cache whose own rows are not aligned", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  WriteModel(R"((float[2,4] x, float[2,past] past) => (float[] y, float[] present) {
    fresh = Neg(x)  present = Concat<axis = 1>(past, fresh)
    y = ReduceSum<keepdims = 0>(present) })");
  WriteFile("x.npy",
            FormatNpy(model::Tabulate(Element::kF32, {3, 2, 4}, [](size_t i) { return i + 1; })));
  for (const std::string device : {"cpu", "vulkan"}) {
    TiletuneJson(
        "model compile model.onnx -o model.ttpkg --state present=past --dim past=0..17 --device " +
        device);
    TiletuneJson("model run model.ttpkg --steps --input x.npy --output y.npy --time 1ms");
    CHECK(ValuesOf(ParseNpy(ReadFile("y.npy"), Element::kF32, "y")) == Numbers{-36, -136, -300});
  }
}

}  // namespace
}  // namespace tiletune
