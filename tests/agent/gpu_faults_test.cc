// Bad shaders and odd GPUs, through the real agent.

#include "common/text.h"
#include "kernels/spirv/compile.h"
#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

constexpr const char* kGpuWorkload = "dense:m=4,n=5,k=6";

std::string Outcome(const BenchResult& result) {
  if (!result.failure) return "ok";
  return fmt::format("{}: {}", Name(result.failure->fault), result.failure->detail);
}

TEST_CASE("a wrong shader gets no time, and the next one runs") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  TestBench bench(rig.agent, rig.TaskFor(kGpuWorkload));
  const auto outcome = [&](const Flaws& flaws, int64_t stray_store = 0) {
    const Program program = rig.Handmade(kGpuWorkload, [&](ir::Builder& b) {
      PlainMatmul(b, ParseOne(kGpuWorkload), flaws);
      if (stray_store > 0) b.Store(b.Bind("out") + stray_store, ir::Splat(0, 1), 1);
    });
    return Outcome(bench.Duel(program, nullptr));
  };
  CHECK_THAT(outcome({.k_short = 1, .only_at = 7}), Says("wrong_result: out[1,2]"));
  CHECK_THAT(outcome({.k_short = -1}), Says("wrong_result"));
  CHECK_THAT(outcome({}, 20), Says("crash: wrote at 0 bytes past the end of 'out'"));
  CHECK(outcome({}) == "ok");
  const Program empty = rig.Handmade(kGpuWorkload, [](ir::Builder& b) { b.Bind("out"); });
  CHECK_THAT(Outcome(bench.Duel(empty, nullptr)), Says("out[0,0] is unwritten"));
}

TEST_CASE("the validation layers are on, and what they report fails the trial") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  Program program = rig.Build(kGpuWorkload, "pack=no");
  const std::string module = CompileGlsl(
      "#version 450\nlayout(binding = 9) buffer Unbound { float x; };\nvoid main() { x = 1; }");
  program.kernels[0].image.assign(module.begin(), module.end());
  CHECK_THAT(Outcome(TestBench(rig.agent, rig.TaskFor(kGpuWorkload)).Check(program)),
             Says("validation layer reports"));
}

TEST_CASE("memory that is not coherent, not cached, or not the host's, gives the right result",
          "[slow]") {
  const Lavapipe lavapipe(GENERATE("non-coherent", "discrete", "uncached"));
  Rig rig = Rig::ForGpu();
  rig.CheckRight("packed_dense:m=9,n=33,k=20,epilogue=bias", "");
  // More than one staging buffer's worth, both ways.
  rig.CheckRight("dense:m=1,n=4300000,k=1", "tile_n=64x16,pack=no");
}

TEST_CASE("timestamps are scaled by their period, and may wrap round") {
  const Lavapipe lavapipe("wrapping-clock");
  Rig rig = Rig::ForGpu();
  const Program program = rig.Build(kGpuWorkload, "tile_m=4x1,tile_n=5x1,pack=no");
  const BenchResult result = TestBench(rig.agent, rig.TaskFor(kGpuWorkload)).Duel(program, nullptr);
  REQUIRE(Outcome(result) == "ok");
  for (const double seconds : result.times[0].seconds) CHECK(seconds == Approx(96000 * 52e-9));
}

TEST_CASE("the runtime refuses a program that was made for a larger GPU") {
  const Lavapipe lavapipe("small");
  Rig rig = Rig::ForGpu();
  CHECK(rig.device.target.gpu->threads == 256);
  rig.device.target.gpu->threads = 1024;
  const std::string workload = "dense:m=32,n=32,k=4";
  const Program program = rig.Build(workload, "tile_m=32x1,tile_n=32x1");
  CHECK_THAT(Outcome(TestBench(rig.agent, rig.TaskFor(workload)).Check(program)),
             Says("maxComputeWorkGroupInvocations of 1024"));
}

TEST_CASE("a job for a GPU or a driver that has since changed does not run") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  rig.device.gpu->driver_version = "12345";
  CHECK_THAT(
      Outcome(TestBench(rig.agent, rig.TaskFor(kGpuWorkload)).Check(rig.Build(kGpuWorkload))),
      Says("device_error: GPU 0 is no longer"));
}

}  // namespace
}  // namespace tiletune
