// Generated shaders against the reference, through the real agent, on lavapipe.

#include <regex>

#include "common/files.h"
#include "proto/package.h"
#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/lavapipe.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

// Any at all, where a search keeps to powers of two.
Config OddGpuConfig(Draw& draw, const Problem& problem) {
  return draw.AnyConfig(problem, [&](const Knob& knob, Value& value) {
    if (knob.extent) value = Factors{draw.UpTo(5), draw.OneOf<int64_t>({1, 1, 2, 3, 4, 4, 6, 8})};
    // A long turn would only keep the driver's compiler busy.
    if (knob.name == "tile_k") value = Factors{draw.UpTo(3), draw.OneOf<int64_t>({1, 2, 3, 4, 4})};
    if (knob.name == "split_k") value = Factors{draw.OneOf<int64_t>({1, 1, 1, 2, 3, 11, 16})};
    if (knob.name == "group") value = Factors{draw.OneOf<int64_t>({1, 1, 2, 4})};
  });
}

void CheckRandomShaders(int64_t unit, const std::vector<std::string>& dtypes = {"f32"},
                        const std::string& quirk = "") {
  const Lavapipe lavapipe(quirk);
  Rig rig = Rig::ForGpu();
  REQUIRE(rig.device.target.isa.name == (quirk.empty() ? "vulkan1.0+fp16+dot" : "vulkan1.0"));
  Draw draw(unit + 10 * quirk.size());
  int checked = 0;
  for (int i = 0; i < 24; ++i) {
    const std::string workload = draw.Workload(unit, dtypes[i % dtypes.size()]);
    const Config config = OddGpuConfig(draw, rig.ProblemFor(workload));
    if (std::holds_alternative<Failure>(CompleteConfig(rig.ProblemFor(workload), config))) continue;
    rig.CheckRight(workload, Spell(config));
    ++checked;
  }
  CHECK(checked >= 18);
}

TEST_CASE("random shaders are right on shapes of any size", "[slow]") { CheckRandomShaders(1); }
TEST_CASE("random shaders are right on shapes that allow vectors", "[slow]") {
  CheckRandomShaders(4);
}

TEST_CASE("shaders for narrow types are right on shapes of any size", "[slow]") {
  CheckRandomShaders(1, kNarrowTypes);
}
TEST_CASE("shaders for narrow types are right on whole words", "[full]") {
  CheckRandomShaders(16, kNarrowTypes);
}
TEST_CASE("shaders for narrow types are right on a GPU with no optional feature", "[slow]") {
  CheckRandomShaders(2, kNarrowTypes, "version-1.0");
}

TEST_CASE("the default shaders for a phone's few registers are right", "[slow]") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  rig.device.target.gpu->registers = 60;
  for (const char* dtype : {"f32", "u8", "q4"})
    rig.CheckRight(fmt::format("packed_dense:m=70,n=96,k=128,dtype={}", dtype), "");
  rig.CheckRight("attention:q=33,kv=40,heads=2,d=32", "");
}

TEST_CASE("random convolutions are right in shaders, of every type", "[slow]") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  Draw draw(3);
  int checked = 0;
  for (int i = 0; i < 30; ++i) {
    std::string workload =
        draw.Conv(i % 3 == 0 ? "f32" : kNarrowTypes[i / 2 % kNarrowTypes.size()]);
    // Whole words, and whole vectors of them.
    if (i % 2 == 0) workload = std::regex_replace(workload, std::regex(",c=\\d+"), ",c=16");
    const Config config = i % 5 == 0 ? Config() : OddGpuConfig(draw, rig.ProblemFor(workload));
    if (std::holds_alternative<Failure>(CompleteConfig(rig.ProblemFor(workload), config))) continue;
    rig.CheckRight(workload, Spell(config));
    ++checked;
  }
  CHECK(checked >= 22);
}

TEST_CASE("a shader has the dot product and half arithmetic only where the GPU reports them") {
  const auto spirv = [](const std::string& isa, const std::string& dtype) {
    const Problem problem{ParseOne("dense:m=8,n=8,k=64,dtype=" + dtype),
                          {.isa = FindIsa(isa), .gpu = GpuLimits()}};
    return ValueOrThrow(ListProgram(problem, {}, Listing::kSpirv));
  };
  const std::string all = "vulkan1.0+fp16+dot";
  CHECK_THAT(spirv(all, "i8"), Says("OpSDot"));
  CHECK_THAT(spirv(all, "u8"), Says("OpSUDot"));
  CHECK_THAT(spirv(all, "f16,acc=f16"), Says("OpCapability Float16"));
  for (const std::string& dtype : kNarrowTypes) {
    const std::string text = spirv(dtype == "f16" || dtype == "f16w" ? all : "vulkan1.0", dtype);
    CHECK_FALSE(std::regex_search(text, std::regex("OpCapability (?!Shader\n)")));
  }
}

// The bands around a worker's buffers cannot show a read whose value is thrown away.
TEST_CASE("no shader reads outside its buffers, as the instrumenting validation layer sees it") {
  const Sandbox sandbox;
  Lavapipe lavapipe;
  lavapipe.Set("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_GPU_ASSISTED_EXT");
  const auto run = [](const Program& program) {
    WriteFile("f.ttpkg", WritePackage({{"f", program}}));
    return Process({BuiltProgram("run-package"), "f.ttpkg"}).Wait();
  };
  const Target target{.isa = FindIsa(kVulkanIsa), .gpu = GpuLimits{.threads = 512, .buffers = 9}};
  Draw draw(7);
  int checked = 0;
  for (int i = 0; i < 18; ++i) {
    const std::string dtype = i < 12 ? "f32" : kNarrowTypes[i - 12];
    Problem problem{ParseOne(draw.Workload(i % 2 == 0 || i >= 12 ? 1 : 4, dtype)), target};
    const char* steps = i < 4 ? "bias+residual" : i == 12 ? "requant" : "relu";
    problem.workload = problem.workload->WithEpilogue({ParseSteps(steps)});
    Config config = OddGpuConfig(draw, problem);
    // Each access takes long to compile once it is instrumented.
    config[0].value = Factors{draw.UpTo(4) + 2, 2};
    config[1].value = Factors{draw.UpTo(4) + 2, draw.OneOf<int64_t>({1, 2, 4})};
    config[2].value = Factors{draw.UpTo(2), draw.UpTo(2)};
    const OrFailure<Program> program = BuildProgram(problem, config);
    if (std::holds_alternative<Failure>(program)) continue;
    CAPTURE(Spell(problem.workload), Spell(config));
    const Finished finished = run(std::get<Program>(program));
    CHECK(finished.out + finished.err == "");
    CHECK(finished.status == 0);
    ++checked;
  }
  CHECK(checked >= 15);

  Program cramped = ValueOrThrow(BuildProgram({ParseOne("dense:m=3,n=3,k=3"), target}, {}));
  cramped.buffers[0].bytes -= sizeof(float);
  CHECK_THAT(run(cramped).err, Says("out of bounds"));
}

TEST_CASE("the default shaders for each kind of GPU are right", "[slow]") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  for (const GpuKind kind : {GpuKind::kIntegrated, GpuKind::kDiscrete, GpuKind::kSoftware}) {
    rig.device.target.gpu->kind = kind;
    rig.CheckRight("packed_dense:m=1,n=100,k=1280,epilogue=bias", "");
    rig.CheckRight("dense:m=97,n=131,k=57", "");
    rig.CheckRight("packed_dense:m=16,n=32,k=8192,dtype=f16", "");
    rig.CheckRight("dense:m=1,n=1,k=1", "");
  }
  rig.CheckRight("dense:m=10,n=10,k=10", "tile_m=3,tile_n=5,tile_k=8");
  rig.CheckRight("dense:m=2,n=3,k=5", "tile_m=9x64,tile_n=9x256,tile_k=9x999,stage=both");
}

TEST_CASE("a K of 100,000 is right, though a shader's loops stop after 65,535 turns", "[slow]") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  for (const char* config : {"tile_k=1x1,split_k=1,stage=none", "",
                             "tile_k=2x1,split_k=1,stage=both,prefetch=yes,group=1"}) {
    rig.CheckRight("packed_dense:m=2,n=3,k=100000,epilogue=bias+relu", config);
  }
  rig.CheckRight("dense:m=3,n=2,k=100003,epilogue=residual", "tile_k=1x1,split_k=2,pack=no");
  for (const char* type : {"u8,epilogue=bias+requant", "i8", "f16,epilogue=residual", "i8w"}) {
    const std::string workload = fmt::format("dense:m=2,n=3,k=65793,dtype={}", type);
    const char* const config = "tile_k=1x1,split_k=1,stage=none,pack=no";
    REQUIRE(rig.Build(workload, config).steps.back().passes > 1);
    rig.CheckRight(workload, config);
  }
}

TEST_CASE("more workgroups than one dispatch may have give the right result") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  REQUIRE_THAT(rig.agent.facts().gpus[0].at("maxComputeWorkGroupCount"), Says("65535,"));
  const std::string workload = "dense:m=1,n=70000,k=1";
  const Program program = rig.Build(workload, "tile_m=1x1,tile_n=1x1,tile_k=1x1,pack=no");
  REQUIRE(program.steps[0].items == 70000);
  // The later calls, for which the pacer knows that they are brief, have the longest dispatches.
  const BenchResult result = TestBench(rig.agent, rig.TaskFor(workload)).Duel(program, nullptr);
  CHECK(result.failure.value_or(Failure()).detail.empty());
}

TEST_CASE("shaders that share memory are right at any subgroup size", "[slow]") {
  Lavapipe lavapipe;
  const int bits = GENERATE(128, 256, 512);
  lavapipe.Set("LP_NATIVE_VECTOR_WIDTH", std::to_string(bits));
  Rig rig = Rig::ForGpu();
  REQUIRE_THAT(rig.device.gpu->name, Says(fmt::format("{} bits", bits)));
  rig.CheckRight("dense:m=64,n=45,k=128", "tile_m=1x2,tile_n=2x1,tile_k=1x1,split_k=128,pack=no");
  rig.CheckRight("dense:m=64,n=45,k=128", "tile_m=8x2,tile_n=8x2,tile_k=2x4,split_k=2,stage=both");
}

}  // namespace
}  // namespace tiletune
