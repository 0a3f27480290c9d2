// Generated kernels against the reference, through the real agent, with every check.

#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

// Any at all, where a search keeps to those that fit.
Config OddConfig(Draw& draw, const Problem& problem) {
  return draw.AnyConfig(problem, [&](const Knob& knob, Value& value) {
    if (knob.extent)
      value = Factors{draw.UpTo(4), draw.UpTo(knob.name == "tile_n" ? draw.UpTo(70) : 9)};
    if (knob.name == "parts") value = Factors{draw.UpTo(2), draw.UpTo(3), draw.UpTo(3)};
  });
}

void CheckRandomKernels(const std::string& isa) {
  if (!CanRun(isa)) {
    WARN("this processor cannot run " << isa);
    return;
  }
  Draw draw(std::accumulate(isa.begin(), isa.end(), 0));
  int checked = 0;
  for (const int threads : {1, 3}) {
    Rig rig(isa, threads);
    for (int i = 0; i < 45; ++i) {
      const std::string workload = draw.Workload();
      const Config config = i % 5 == 0 ? Config() : OddConfig(draw, rig.ProblemFor(workload));
      if (std::holds_alternative<Failure>(CompleteConfig(rig.ProblemFor(workload), config)))
        continue;
      rig.CheckRight(workload, Spell(config));
      ++checked;
    }
  }
  CHECK(checked >= 50);
}

TEST_CASE("random shapes and configs are right with SSE2") { CheckRandomKernels("sse2"); }
TEST_CASE("random shapes and configs are right with SSE4") { CheckRandomKernels("sse4"); }
TEST_CASE("random shapes and configs are right with AVX2") { CheckRandomKernels("avx2"); }
TEST_CASE("random shapes and configs are right with AVX-512") { CheckRandomKernels("avx512"); }
TEST_CASE("random shapes and configs are right on aarch64") { CheckRandomKernels("cortex-a53"); }
TEST_CASE("random shapes and configs are right on ARMv7") { CheckRandomKernels("cortex-a9"); }
TEST_CASE("random shapes and configs are right on ARMv7 without NEON") {
  CheckRandomKernels("cortex-r5f");
}
TEST_CASE("random shapes and configs are right on ARMv7 with FMA") {
  CheckRandomKernels("cortex-a15");
}

TEST_CASE("the probes and the eviction of cold weights run on every kind of processor") {
  const std::string processor = GENERATE("sse2", "sse4", "avx2", "avx512", "cortex-a53",
                                         "cortex-a15", "cortex-a9", "cortex-r5f");
  if (!CanRun(processor)) return;
  Rig rig(processor);
  Task task = rig.TaskFor("packed_dense:m=3,n=5,k=7");
  task.cache = "cold";
  std::vector<Program> programs = {rig.Build("packed_dense:m=3,n=5,k=7")};
  for (const Probe probe : {Probe::kMultiply, Probe::kReadMemory, Probe::kReadCache})
    programs.push_back(BuildProbe(probe, rig.device.target));
  const Verdict verdict = TestBench(rig.agent, task).Race(programs, 1e-6);
  CHECK(verdict.failure.value_or(Failure()).detail == "");
  CHECK(verdict.times.size() == 4);
}

TEST_CASE("no remainder is dropped, whether a tile divides its extent or exceeds it") {
  const std::string isa = GENERATE("sse2", "sse4", "avx2", "avx512", "cortex-a53", "cortex-a15",
                                   "cortex-a9", "cortex-r5f");
  if (!CanRun(isa)) return;
  Rig rig(isa);
  for (const char* form : {",pack=yes", ",pack=no"}) {
    rig.CheckRight("dense:m=10,n=10,k=10", fmt::format("tile_m=3,tile_n=5,tile_k=8{}", form));
    rig.CheckRight("dense:m=13,n=31,k=37", fmt::format("tile_m=2x4,tile_n=2x4,tile_k=2x8{}", form));
    rig.CheckRight("dense:m=2,n=3,k=5",
                   fmt::format("tile_m=9x64,tile_n=9x256,tile_k=9x999{}", form));
  }
}

TEST_CASE("a matmul is right on both sides of every tile edge") {
  Rig rig;
  const int nr = 2 * rig.device.target.isa.lanes;
  const auto around = [](int tile) { return std::array{1, tile, tile + 1, 3 * tile - 1}; };
  for (const int m : around(4)) {
    for (const int n : around(nr)) {
      for (const int k : around(16)) {
        rig.CheckRight(fmt::format("packed_dense:m={},n={},k={},epilogue=bias+relu", m, n, k),
                       fmt::format("tile_m=2x4,tile_n=2x{},tile_k=4x4", nr));
      }
    }
  }
}

TEST_CASE("default kernels are right where the operands outgrow the caches") {
  Rig rig;
  rig.device.target.l1_bytes = 4 << 10;
  rig.device.target.l2_bytes = 32 << 10;
  for (const char* shape : {"m=70,n=130,k=1031", "m=1,n=517,k=700", "m=301,n=19,k=333,layout=kn"}) {
    rig.CheckRight(fmt::format("dense:{},epilogue=bias", shape), "");
    rig.CheckRight(fmt::format("packed_dense:{},epilogue=residual", shape), "");
  }
}

TEST_CASE("NaN and infinities reach only their own outputs, and pass through the clamps") {
  const std::string isa = GENERATE("sse2", "sse4", "avx2", "avx512", "cortex-a53", "cortex-a15",
                                   "cortex-a9", "cortex-r5f");
  if (!CanRun(isa)) return;
  Rig rig(isa);
  const std::string workload = "dense:m=3,n=2,k=3,epilogue=relu6";
  const std::map<std::string, Tensor> inputs = {
      {"data", {{3, 3}, {NAN, 0, 0, 1, 0, INFINITY, 1, 1, 1}}},
      {"weight", {{2, 3}, {1, 1, 1, 1, 1, -1}}}};
  for (const char* config : {"pack=yes,group=1", "pack=yes,group=2", "pack=no"}) {
    const Verdict verdict =
        TestBench(rig.agent, rig.TaskFor(workload)).RunOn(rig.Build(workload, config), inputs);
    REQUIRE_FALSE(verdict.failure);
    CHECK((std::isnan(verdict.output[0]) && std::isnan(verdict.output[1])));
    CHECK(std::vector(verdict.output.begin() + 2, verdict.output.end()) ==
          std::vector<float>{6, 0, 3, 1});
  }
}

}  // namespace
}  // namespace tiletune
