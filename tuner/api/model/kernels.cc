#include "tuner/api/model/kernels.h"
#include "tuner/api/any_m.h"

namespace tiletune::api {

ModelKernels::ModelKernels(const model::ModelDevices& devices, Results& results, std::string cache,
                           int64_t jobs, const Context& context)
    : devices_(devices), results_(results), cache_(std::move(cache)), batch_(context, jobs) {}

// A config that was tuned for the whole workload, or without its formula, may be one that the call
// cannot have. A GPU may also take a row tile of what it could not take whole.
ChosenKernel ModelKernels::Choose(const model::KernelCall& call, bool on_gpu) const {
  const Device& device = on_gpu ? *devices_.gpu : devices_.cpu;
  Workload own = call.workload;
  Workload tuned = call.whole.value_or(own);
  if (call.lead) {
    const ChosenKernel lead = LookUp(*call.lead, device);
    own = WithPanel(own, PanelOfConfig(lead.task, lead.choice.config));
    if (Tunable(tuned) != *call.lead) tuned = own;
  }
  for (const Workload& workload : {tuned, own}) {
    if (!workload->is_tunable()) break;
    if (on_gpu && model::WhyNotOnGpu(Tunable(workload), device.target)) continue;
    ChosenKernel chosen = LookUp(Tunable(workload), device);
    chosen.workload = own;
    if (std::holds_alternative<Config>(
            CompleteConfig({own, chosen.task.device.target}, chosen.choice.config)))
      return chosen;
  }
  const Task task{Tunable(own), device, cache_};
  return {task, {ValueOrThrow(CompleteConfig({own, task.device.target}, {})), "default"}, 0, own};
}

ChosenKernel ModelKernels::LookUp(const Workload& workload, const Device& device) const {
  const Task preferred{workload, device, cache_};
  const auto [chosen, is_new] = chosen_.try_emplace(preferred.Id());
  if (!is_new) return chosen->second;
  const Log& log = results_.log();
  const Task other{workload, device, cache_ == "cold" ? "warm" : "cold"};
  const Task& task = !log.Best(preferred) && log.Best(other) ? other : preferred;
  const ConfigChoice choice = results_.LookUp(std::nullopt, task);
  return chosen->second = {task, choice, choice.record ? std::ssize(log.Trials(task)) : 0};
}

std::vector<model::BuiltKernel> ModelKernels::Build(std::span<const model::KernelOrder> orders) {
  for (const model::KernelOrder& order : orders) {
    if (const auto [built, is_new] = built_.try_emplace(order.Key()); is_new)
      Begin(order, built->second);
  }
  batch_.Finish();
  std::vector<model::BuiltKernel> kernels;
  for (const model::KernelOrder& order : orders) kernels.push_back(built_.at(order.Key()));
  return kernels;
}

void ModelKernels::Begin(const model::KernelOrder& order, model::BuiltKernel& built) {
  const auto take = [&built](const OrFailure<Program>& program) {
    built.program = ValueOrThrow(program);
  };
  const auto* call = std::get_if<model::KernelCall>(&order.what);
  if (call == nullptr) return batch_.Add(std::get<Map>(order.what), order.target, take);

  const auto [task, choice, trials, workload] = Choose(*call, order.target.gpu.has_value());
  built = {.config = choice.config, .workload = workload, .trials = trials};
  // Only the very workload that was tuned can have the code that was measured.
  ConfigChoice* const logged =
      choice.record && task.workload == workload && call->open_sizes.empty()
          ? &chosen_.at(Task(task.workload, task.device, cache_).Id()).choice
          : nullptr;
  batch_.Add(Problem{workload, order.target, false, call->open_sizes}, Spell(choice.config),
             [=, this](const OrFailure<Program>& program) {
               if (logged != nullptr) results_.Compare(*logged, program);
               take(program);
             });
}

}  // namespace tiletune::api
