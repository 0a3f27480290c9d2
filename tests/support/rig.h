// A real agent, and programs both good and bad to give to it.
#pragma once

#include <functional>
#include <string>

#include "kernels/ir/builder.h"
#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/registry.h"
#include "kernels/program/build.h"
#include "tests/support/draw.h"
#include "tuner/measure/test_bench.h"

namespace tiletune {

Workload ParseOne(const std::string& text);
MatmulProblem AsMatmul(const Problem& problem);

// The command that runs one of deploy/build-agent's programs under qemu, as "cortex-a53",
// "cortex-a76" or "max", or the 32-bit "cortex-a15", "cortex-a9" or "cortex-r5f", which has no
// NEON.
std::vector<std::string> Emulated(const std::string& core, const std::string& program);

// Whether this machine can run the x86 instruction set or the ARM core, itself or under qemu. The
// processor may also be "vulkan", which needs a Lavapipe.
bool CanRun(const std::string& processor);
void SkipUnlessRuns(const std::string& processor);
// For a loop over processors: true, with the part reported as skipped, if this one cannot run.
bool Skips(const std::string& processor);

// Against a file under tests/, which TILETUNE_UPDATE_GOLDEN rewrites.
void CheckGolden(const std::string& file, const std::string& text);

class Rig {
 public:
  // As CanRun takes it, or empty for this machine's best.
  explicit Rig(const std::string& processor = "", int threads = 1);

  // For the first GPU.
  static Rig ForGpu() { return Rig("vulkan"); }

  Task TaskFor(const std::string& workload) const { return {ParseOne(workload), device}; }
  Problem ProblemFor(const std::string& workload) const {
    return {ParseOne(workload), device.target};
  }

  Program Build(const std::string& workload, const std::string& config = "") const;

  // One checked call.
  Tensor Run(const std::string& workload, const Tensors& inputs, const std::string& config = "");

  // With every check.
  void CheckRight(const std::string& workload, const std::string& config);

  // The same for drawn workloads, in their default configs and in odd ones, on one thread and
  // three.
  void CheckRandom(Draw& draw, int count, const std::function<std::string(int)>& draw_workload,
                   const std::function<void(const Knob&, Value&)>& adjust);

  // A program for the workload's buffers whose one kernel is whatever `write` makes it.
  Program Handmade(const std::string& workload,
                   const std::function<void(ir::Builder&)>& write) const;

  // The same, from the body of a function in LLVM's text form. %bindings holds data, weight and
  // out.
  Program FromLlvm(const std::string& workload, const std::string& body) const;

  // One that makes a system call with these arguments, which are LLVM constants, and then spins.
  Program CallsSystemThenSpins(const std::string& workload, int number,
                               const std::array<std::string, 4>& arguments) const;

  Route route;
  Agent agent;
  Device device;
};

// The flaws that PlainMatmul can be given.
struct Flaws {
  // The depth values from `k_begin` up to K less `k_short` are summed.
  int64_t k_begin = 0;
  int64_t k_short = 0;
  // Only for this output, if it is not negative; the others are right.
  int64_t only_at = -1;
  bool half_precision_inputs = false;
  bool half_precision_sums = false;
  // Each pair of products is clamped to 16 bits, as by x86's pmaddubsw.
  bool saturates = false;
  // Applied in place of the workload's own.
  std::optional<Epilogue> epilogue;
};

// Three scalar loops, for an [n,k] weight and no batch.
void PlainMatmul(ir::Builder& b, const Workload& workload, const Flaws& flaws = {});

// If the config is rejected, drops the knobs that suit only some tiles. Returns whether it is
// allowed.
bool MakeAllowed(const Problem& problem, Config& config);

}  // namespace tiletune
