#include "tuner/measure/room.h"

#include <unistd.h>

#include "common/arithmetic.h"
#include "common/error.h"
#include "common/text.h"
#include "kernels/ops/operation.h"

namespace tiletune {
namespace {

constexpr double kMaxOutputBytes = 0x1p30;

double Bytes(const Operand& operand) { return static_cast<double>(operand.bytes()); }

struct Claimant {
  std::string name;
  std::string remedy;

  void Needs(double needed, double available, std::string_view what,
             std::string_view option = "") const {
    if (needed <= available) return;
    throw InputError("{} needs {} of {}, which has {}; {}{}", name, FormatBytes(needed), what,
                     FormatBytes(available), remedy,
                     option.empty() ? "" : fmt::format(", or raise the agent's {}", option));
  }

  void NeedsOfAgent(const Agent& agent, double in_worker, double in_cache) const {
    Needs(in_worker, static_cast<double>(agent.worker_memory_bytes()),
          "memory in the device's worker", "--memory-mb");
    Needs(in_cache, static_cast<double>(agent.blob_cache_bytes()), "the agent's cache",
          "--cache-mb");
  }
};

// Its inputs are sent, and a duel holds them in three placements.
void CheckRoomForOracle(const Agent& agent, const Task& task, const Claimant& claimant) {
  double references = 0;
  for (const Operand& output : task.workload->Outputs())
    references += Bytes(output) + static_cast<double>(ElementCount(output.shape) * sizeof(float));
  const double tensors = TensorBytes(*task.workload);
  claimant.NeedsOfAgent(agent, 3 * tensors + references, tensors + references);
}

}  // namespace

void CheckRoomForTask(const Agent& agent, const Task& task) {
  const Workload& w = task.workload;
  const Claimant claimant{Spell(w), "use a smaller shape"};
  if (w->is_custom()) {
    if (!agent.CanRunCustomKernels())
      throw InputError("this agent is too old for a kernel of your own; upgrade it");
    return CheckRoomForOracle(agent, task, claimant);
  }
  // Each case has its own inputs but for the weight, and each finalist its own packed weight.
  const auto cases = static_cast<double>(w->MakeTestVectors().size());
  const double weight =
      std::max(Bytes(WeightOf(*w).value_or(Operand())), static_cast<double>(PackedInputBytes(*w)));
  const Operand output = w->Output();
  const double out = Bytes(output);
  const auto outputs = static_cast<double>(ElementCount(output.shape));
  const double references = cases * (out + (IsReal(output.element) ? outputs * sizeof(float) : 0));
  const int64_t columns = output.shape.empty() ? 1 : output.shape.back();
  const double padding = static_cast<double>(RoundUp(columns, task.device.target.isa.lanes)) /
                         static_cast<double>(columns);
  const std::optional<GpuInfo>& gpu = task.device.gpu;
  const double packed = w->packs_ahead() || gpu ? 7 * weight * padding : 0;
  const double buffers = cases * (TensorBytes(*w) - weight) + 2 * weight + packed + 7 * out;
  if (gpu && gpu->memory_bytes > 0) {
    claimant.Needs(buffers, static_cast<double>(gpu->memory_bytes), "memory in the GPU");
  }
  const bool has_own_memory = gpu && gpu->limits.kind == GpuKind::kDiscrete;
  claimant.NeedsOfAgent(agent, (has_own_memory ? 7 * out + weight : buffers) + references,
                        references);
  claimant.Needs(TensorBytes(*w) + 16 * outputs + references,
                 static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
                 "memory on this machine");
  claimant.Needs(out, kMaxOutputBytes, "room in a report");
  if (w->Flops() > kMaxReferenceFlops) {
    throw InputError("{} takes {:.2g} operations, and the limit is {:.2g}; use a smaller shape",
                     Spell(w), w->Flops(), kMaxReferenceFlops);
  }
}

void CheckRoomForModel(const Agent& agent, const Program& program) {
  agent.CheckCanRun(program);
  double blobs = 0;
  double scratch = 0;
  for (const fb::BufferT& buffer : program.buffers)
    (buffer.role == fb::Role::Scratch ? scratch : blobs) += static_cast<double>(buffer.bytes);
  Claimant{"the model", "use a smaller one"}.NeedsOfAgent(agent, blobs + scratch, blobs);
}

}  // namespace tiletune
