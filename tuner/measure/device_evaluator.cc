#include "tuner/measure/device_evaluator.h"

#include <algorithm>

namespace tiletune {

size_t DeviceEvaluator::Room() const {
  return compiler_.Depth() - std::min(compiler_.Depth(), candidates_.size());
}

void DeviceEvaluator::Submit(const std::string& config) {
  Request(config);
  candidates_.push_back(config);
}

Evaluation DeviceEvaluator::Next(const std::optional<std::string>& incumbent) {
  std::vector<std::string> pair = {candidates_.front()};
  if (incumbent) pair.push_back(*incumbent);
  Evaluation evaluation = Evaluate(pair, [&](std::span<const Program> programs) {
    return bench_.Duel(programs[0], incumbent ? &programs[1] : nullptr);
  });
  const auto* failed = std::get_if<FailedConfig>(&evaluation);
  if (failed == nullptr || failed->config == pair[0]) candidates_.pop_front();
  return evaluation;
}

std::pair<std::string, std::optional<Failure>> DeviceEvaluator::NextUntimed() {
  const std::string config = candidates_.front();
  candidates_.pop_front();
  const Evaluation evaluation = Evaluate(
      {&config, 1}, [&](std::span<const Program> programs) { return bench_.Check(programs[0]); });
  const auto* failed = std::get_if<FailedConfig>(&evaluation);
  return {config, failed == nullptr ? std::nullopt : std::optional(failed->failure)};
}

Evaluation DeviceEvaluator::Finals(std::span<const std::string> configs) {
  return Evaluate(configs, [&](std::span<const Program> programs) {
    Verdict verdict = bench_.Finals(programs);
    // All of these have run before, so none is suspected without evidence.
    if (verdict.failure && !verdict.culprit) verdict.failure->fault = Fault::kDeviceError;
    return verdict;
  });
}

void DeviceEvaluator::Request(const std::string& config) {
  if (compiled_.contains(config) || std::ranges::count(compiling_, config) > 0) return;
  compiler_.Submit(problem_, config);
  compiling_.push_back(config);
}

const OrFailure<Program>& DeviceEvaluator::Await(const std::string& config) {
  for (Request(config); !compiled_.contains(config); compiling_.pop_front()) {
    compiled_.emplace(compiling_.front(), compiler_.Take());
  }
  return compiled_.at(config);
}

Evaluation DeviceEvaluator::Evaluate(
    std::span<const std::string> configs,
    const std::function<Verdict(std::span<const Program>)>& judge) {
  ForgetAllBut(configs);
  std::vector<Program> programs;
  for (const std::string& config : configs) {
    const OrFailure<Program>& program = Await(config);
    if (const auto* failure = std::get_if<Failure>(&program)) return FailedConfig{config, *failure};
    programs.push_back(std::get<Program>(program));
  }
  const Verdict verdict = judge(programs);
  if (verdict.failure) return FailedConfig{configs[verdict.culprit.value_or(0)], *verdict.failure};
  std::vector<Measurement> measurements;
  for (size_t i = 0; i < verdict.times.size(); ++i) {
    const bool packs = problem_.workload.operation == Operation::kPackedDense;
    measurements.push_back({configs[i], HashOf(programs[i]), verdict.times[i].seconds,
                            packs ? verdict.times[i].setup_seconds : 0});
  }
  return measurements;
}

void DeviceEvaluator::ForgetAllBut(std::span<const std::string> configs) {
  std::erase_if(compiled_, [&](const auto& entry) {
    return std::ranges::count(configs, entry.first) +
               std::ranges::count(candidates_, entry.first) ==
           0;
  });
}

}  // namespace tiletune
