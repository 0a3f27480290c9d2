// The narrow types through the commands.

#include "agent/runtime/executable.h"
#include "common/cores.h"
#include "common/npy.h"
#include "common/text.h"
#include "tests/support/application.h"
#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/rig.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

using nlohmann::json;

const std::string kLayer = "packed_dense:m=1/20,n=37,k=29,dtype=u8,epilogue=bias+requant --any-m";
const std::string kExport = "export " + kLayer + " --name layer -o layer";

std::string Phone(const std::string& label, const std::string& features, const std::string& part) {
  return SnapshotOf("aarch64", features, label, "CPU implementer : 0x41\nCPU part : " + part);
}

TEST_CASE("a list of every type is tuned, reported and exported, each under its own features",
          "[slow]") {
  const Sandbox sandbox;
  WriteFile("list.csv",
            "m,n,k,dtype,acc,epilogue\n5,9,33,,,\n5,9,33,U8,,bias+requant\n5,9,33,i8,i32,\n"
            "5,9,33,i8w,,gelu\n5,9,33,f16w,,\n5,9,33,f16,,\n5,9,33,f16,f16,\n"
            "5,9,33,bf16,,\n");
  const std::string best = TiletuneJson("devices")["devices"][0]["isa"];
  const json tuned = TiletuneJson("tune list.csv --trials 3")["results"];
  REQUIRE(tuned.size() == 8);
  for (const json& row : tuned) {
    CHECK(row["failures"].empty());
    CHECK(row["isa"] == Narrow(FindIsa(best), ParseOne(row["workload"])->dtype()).name);
  }
  CHECK(tuned[0]["isa"] == FindIsa(best).Level().name);
  CHECK(TiletuneJson("best list.csv --isa " + best)["results"].size() == 8);

  const json exported = TiletuneJson("export list.csv --name x -o x --require-tuned")["kernels"];
  for (size_t i = 0; i < tuned.size(); ++i)
    CHECK(exported[i]["features"] == json(FindIsa(tuned[i]["isa"].get<std::string>()).Features()));
  CHECK_THAT(ReadFile("x/x.h"),
             Says("x_m5_n9_k33_i8w_gelu(const float* data, const void* weight, const float* scale, "
                  "float* out") &&
                 Says("x_m5_n9_k33_i8(const int8_t* data, const void* weight, int8_t "
                      "data_zero_point, int32_t* out") &&
                 Says("x_m5_n9_k33_f16_acc_f16_pack_weight(const uint16_t* weight"));
  Succeed({"cc", "-Wall", "-Werror", "-fsyntax-only", "x/x.h"});

  TiletuneJson("report -o report.html");
  CHECK_THAT(ReadFile("report.html"), Says(", integers"));
}

TEST_CASE("a type that was tuned without an extension is exported without it", "[slow]") {
  const Sandbox sandbox;
  Words worker = Emulated("cortex-a76", "tiletune-worker");
  worker.insert(worker.begin(), "--worker");
  const ListeningAgent phone("state", worker);
  const std::string shape = "dense:m=4,n=4,k=8,dtype=";
  const auto tune = [&](const std::string& rest) {
    TiletuneJson("tune --trials 1 --agent " + phone.pairing_file + " " + shape + rest);
  };
  const auto exported = [&] {
    const json manifest =
        TiletuneJson("export --name x -o x " + shape + "i8/u8/f16 " + shape + "f16,acc=f16");
    Words isas;
    for (const json& kernel : manifest["kernels"]) isas.push_back(kernel["isa"]);
    return isas;
  };
  tune("i8 --isa neon");
  tune("u8");
  CHECK(exported() == Words{"neon", "neon+dotprod", "neon", "neon+fp16"});
  tune("i8");
  CHECK(exported()[0] == "neon+dotprod");
}

TEST_CASE("run takes quantised tensors, and zero points as files or as numbers", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  const std::string device = GENERATE("cpu", "vulkan");
  WriteFile("a.npy", FormatNpy(TensorOf(Element::kU8, {255, 0, 7}, {1, 3})));
  WriteFile("w.npy", FormatNpy(TensorOf(Element::kI8, {-128, 127, 1, 1, 2, 3}, {2, 3})));
  WriteFile("s.npy", FormatNpy(Floats({0.001, 0.5})));
  WriteFile("z.npy", FormatNpy(TensorOf(Element::kU8, {100})));
  const std::string run =
      "run dense:m=1,n=2,k=3,dtype=u8 --input data=a.npy --input weight=w.npy "
      "--output out=out.npy --device " +
      device;
  CHECK(TiletuneJson(run)["max_error"] == 0);
  CHECK(ValuesOf(ParseNpy(ReadFile("out.npy"), Element::kI32, "")) == Numbers{-32633, 276});

  std::string requant = run + " --input scale=s.npy --input out_zero_point=z.npy";
  requant.insert(requant.find("u8") + 2, ",epilogue=requant");
  TiletuneJson(requant + " --input data_zero_point=7");
  CHECK(ValuesOf(ParseNpy(ReadFile("out.npy"), Element::kU8, "")) == Numbers{67, 217});

  CHECK_THAT(Tiletune(requant + " --input data_zero_point=-1").err, Says("from 0 to 255"));
  CHECK_THAT(Tiletune(requant + " --input data_zero_point=s.npy").err, Says("astype(numpy.uint8)"));
}

TEST_CASE("run warns where sums in halves overflow or drift on the user's tensors", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  const auto warnings = [](double value, int k) {
    WriteFile("x.npy", FormatNpy(TensorOf(Element::kF16, Numbers(k, value))));
    const Finished run =
        Tiletune(fmt::format("run dense:m=1,n=1,k={},dtype=f16,acc=f16 --device vulkan --config "
                             "split_k=1 --input data=x.npy --input weight=x.npy",
                             k));
    CHECK(run.status == 0);
    return run.err;
  };
  CHECK_THAT(warnings(1, 100), !Says("acc=f16\n"));
  CHECK_THAT(warnings(1, 3000), Says("off by up to 9.5e+02"));
  CHECK_THAT(warnings(100, 8), Says("not finite"));
}

TEST_CASE("a tuned quantised function takes any m, and its zero points by value", "[slow]") {
  const Sandbox sandbox;
  TiletuneJson("tune --trials 2 " + kLayer);
  TiletuneJson(kExport + " --require-tuned");
  BuildApplication("quantised.c", {"cc"}, {"layer/liblayer.a", "-lm"});
  CHECK(Succeed({"./application"}) == "right\n");
}

TEST_CASE("one packed weight of 4-bit blocks serves every m, here and on aarch64", "[slow]") {
  const Sandbox sandbox;
  const std::string layer =
      std::string("packed_dense:m=1/20,n=37,k=75,dtype=q4,zeros=yes,epilogue=bias,act=") +
      GENERATE("f32", "i8") + " --any-m";
  const std::string command = "export " + layer + " --name layer -o layer";
  TiletuneJson("tune --trials 2 " + layer);
  TiletuneJson(command + " --require-tuned");
  BuildApplication("blocks.c", {"cc"}, {"layer/liblayer.a"});
  CHECK(Succeed({"./application"}) == "right\n");

  TiletuneJson(command + Phone("recent", "asimdhp asimddp", "0xd0b") +
               Phone("new", "asimdhp asimddp i8mm", "0xd47"));
  BuildApplication("blocks.c", {"aarch64-linux-gnu-gcc", "-static"}, {"layer/liblayer.a"});
  for (const char* cpu : {"max", "cortex-a76", "cortex-a53"})
    CHECK(Succeed({"qemu-aarch64", "-cpu", cpu, "application"}) == "right\n");
}

TEST_CASE("an aarch64 library takes smmla, sdot or neither, as the processor has them", "[slow]") {
  const Sandbox sandbox;
  const std::string newest = Phone("new", "asimdhp asimddp i8mm", "0xd47");
  const std::string recent = Phone("recent", "asimdhp asimddp", "0xd0b");
  const auto run_as = [](const char* cpu) {
    return Succeed({"qemu-aarch64", "-cpu", cpu, "application"});
  };
  TiletuneJson(kExport + recent + newest);
  BuildApplication("quantised.c", {"aarch64-linux-gnu-gcc", "-static", "-DVARIANTS"},
                   {"layer/liblayer.a", "-lm"});
  CHECK(run_as("max") == "new/cpu (neon+dotprod+i8mm)\n");
  CHECK(run_as("cortex-a76") == "recent/cpu (neon+dotprod)\n");
  CHECK(run_as("cortex-a53") == "baseline (neon)\n");
  // An Exynos M3, under a system that advertises what other cores have.
  const std::string core =
      fmt::format("root/sys/devices/system/cpu/cpu{}/regs/identification", AllowedCores()[0]);
  CreateFolder(core);
  WriteFile(core + "/midr_el1", "0x00000000531f0020\n");
  CHECK(Succeed({"qemu-aarch64", "-L", std::filesystem::absolute("root"), "-cpu", "max",
                 "application"}) == "baseline (neon)\n");

  CHECK(TiletuneJson(kExport + newest)["kernels"][0]["features"] ==
        json{"neon", "dotprod", "i8mm"});
  BuildApplication("quantised.c", {"aarch64-linux-gnu-gcc", "-static"},
                   {"layer/liblayer.a", "-lm"});
  CHECK(run_as("max") == "right\n");
  CHECK(run_as("cortex-a76") == "unsupported\n");

  const json floats = TiletuneJson(kExportAnyM + recent + newest);
  for (const json& kernel : floats["kernels"]) CHECK(kernel["isa"] == "neon");
}

TEST_CASE("an x86 library for VNNI says that it cannot run without it") {
  if (HostArch() != "x86_64") Skip("the rest needs an x86 machine");
  const Sandbox sandbox;
  const std::string device = SnapshotOf("x86_64", "sse4_2 avx2 fma f16c avx_vnni");
  for (const auto& [limit, outcome] :
       {std::pair{"", "unsupported\n"}, std::pair{" --isa avx2", "right\n"}}) {
    TiletuneJson(kExport + device + limit);
    BuildApplication("quantised.c", {"cc", "-static"}, {"layer/liblayer.a", "-lm"});
    CHECK(Succeed({"qemu-x86_64", "-cpu", "Haswell", "application"}) == outcome);
  }
}

TEST_CASE("a package names the features that it needs, and a GPU without them refuses it") {
  const Sandbox sandbox;
  const std::string command =
      "export dense:m=3,n=5,k=7,dtype=u8,epilogue=requant --device vulkan -o . --name ";
  {
    const Lavapipe lavapipe;
    CHECK(TiletuneJson(command + "dot")["features"] == json{"shaderIntegerDotProduct"});
    CHECK(TiletuneJson(command + "plain --isa vulkan1.0")["features"] == json::array());
    Succeed({BuiltProgram("run-package"), "dot.ttpkg"});
  }
  const Lavapipe old("version-1.0");
  Succeed({BuiltProgram("run-package"), "plain.ttpkg"});
  CHECK_THAT(Process({BuiltProgram("run-package"), "dot.ttpkg"}).Wait().err,
             Says("needs shaderIntegerDotProduct"));
}

}  // namespace
}  // namespace tiletune
