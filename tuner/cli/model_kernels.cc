#include "tuner/cli/model_kernels.h"

#include "common/error.h"
#include "common/interrupt.h"
#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/progress.h"

namespace tiletune {
namespace {

constexpr double kLongestCompileSeconds = 600;

// Where it is not a terminal, a short compile says nothing.
constexpr double kQuietSeconds = 2;

}  // namespace

ModelKernels::ModelKernels(const model::ModelDevices& devices, const Log& log, std::string cache,
                           int jobs)
    : devices_(devices),
      log_(log),
      cache_(std::move(cache)),
      pool_({.command = CompileServerCommand(),
             .jobs = jobs,
             .limit_seconds = kLongestCompileSeconds}) {}

// A config that was tuned for the whole workload, or without its formula, may be one that the call
// cannot have. A GPU may also take a row tile of what it could not take whole.
ChosenKernel ModelKernels::Choose(const model::KernelCall& call, bool on_gpu) const {
  const Device& device = on_gpu ? *devices_.gpu : devices_.cpu;
  for (const Workload& workload : {call.whole.value_or(call.workload), call.workload}) {
    if (on_gpu && model::WhyNotOnGpu(Tunable(workload), device.target)) continue;
    const ChosenKernel chosen = LookUp(Tunable(workload), device);
    const Problem own{call.workload, chosen.task.device.target};
    if (std::holds_alternative<Config>(CompleteConfig(own, chosen.choice.config))) return chosen;
  }
  const Task task{Tunable(call.workload), device, cache_};
  return {task, {ValueOrThrow(CompleteConfig({call.workload, task.device.target}, {})), "default"}};
}

ChosenKernel ModelKernels::LookUp(const Workload& workload, const Device& device) const {
  const Task preferred{workload, device, cache_};
  const auto [chosen, is_new] = chosen_.try_emplace(preferred.Id());
  if (!is_new) return chosen->second;
  const Task other{workload, device, cache_ == "cold" ? "warm" : "cold"};
  const Task& task = !log_.Best(preferred) && log_.Best(other) ? other : preferred;
  const ConfigChoice choice = LookUpConfig(std::nullopt, task, log_);
  return chosen->second = {task, choice, choice.record ? std::ssize(log_.Trials(task)) : 0};
}

std::vector<model::BuiltKernel> ModelKernels::Build(std::span<const model::KernelOrder> orders) {
  using Result = std::pair<const model::KernelOrder*, OrFailure<Program>>;
  const auto results = std::make_shared<Mailbox<Result>>();
  int64_t count = 0;
  for (const model::KernelOrder& order : orders) {
    if (built_.contains(order.Key())) continue;
    built_[order.Key()] = Begin(order, [results, &order](OrFailure<Program> program) {
      results->Post({&order, std::move(program)});
    });
    ++count;
  }
  ProgressLine line("");
  const Stopwatch stopwatch;
  for (int64_t done = 0; done < count; ThrowIfInterrupted()) {
    if (IsTerminal() || stopwatch.Seconds() > kQuietSeconds)
      line.SetDetails(fmt::format("compiled {} of {}", done, Count(count, "kernel")));
    if (std::optional<Result> result = results->Take()) {
      built_.at(result->first->Key()).program = Accept(*result->first, std::move(result->second));
      ++done;
    }
  }
  std::vector<model::BuiltKernel> kernels;
  for (const model::KernelOrder& order : orders) kernels.push_back(built_.at(order.Key()));
  return kernels;
}

model::BuiltKernel ModelKernels::Begin(const model::KernelOrder& order,
                                       const Compiler::Deliver& deliver) {
  const auto* call = std::get_if<model::KernelCall>(&order.what);
  if (call == nullptr) {
    pool_.Submit(std::get<Map>(order.what), order.target, deliver);
    return {};
  }
  const auto [task, choice, trials] = Choose(*call, order.target.gpu.has_value());
  pool_.Submit({call->workload, order.target}, Spell(choice.config), deliver);
  return {.config = choice.config, .trials = trials};
}

// What was measured is what ships.
Program ModelKernels::Accept(const model::KernelOrder& order, OrFailure<Program> result) const {
  Program program = ValueOrThrow(std::move(result));
  const auto* call = std::get_if<model::KernelCall>(&order.what);
  if (call == nullptr) return program;
  const auto [task, choice, trials] = Choose(*call, order.target.gpu.has_value());
  const bool is_as_logged = !choice.record || task.workload != call->workload ||
                            choice.record->program_hash == HashOf(program);
  return is_as_logged ? program : BuildChosen(task, choice);
}

}  // namespace tiletune
