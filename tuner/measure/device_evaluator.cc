#include "tuner/measure/device_evaluator.h"

#include <algorithm>
#include <cmath>

namespace tiletune {
namespace {

Evaluation ToEvaluation(const Workload& workload, std::span<const std::string> configs,
                        std::span<const Program> programs, const Verdict& verdict) {
  if (verdict.failure) {
    return FailedConfig{configs[verdict.culprit.value_or(0)], *verdict.failure, verdict.conditions};
  }
  const bool packs = workload.operation == Operation::kPackedDense;
  std::vector<Measurement> measurements;
  for (size_t i = 0; i < verdict.times.size(); ++i) {
    measurements.push_back({configs[i], HashOf(programs[i]), verdict.times[i].seconds,
                            packs ? verdict.times[i].setup_seconds : 0, verdict.conditions});
  }
  return measurements;
}

}  // namespace

DeviceEvaluator::DeviceEvaluator(const Task& task, Compiler& compiler, Team& team)
    : problem_{task.workload, task.device.target},
      exam_(std::make_shared<Exam>(task)),
      compiler_(compiler),
      team_(team),
      held_up_before_(team.seconds_held_up()) {}

size_t DeviceEvaluator::Room() const {
  const size_t most = team_.Strength() + compiler_.Lookahead();
  return most - std::min(most, candidates_.size());
}

void DeviceEvaluator::Submit(const std::string& config) {
  Request(config);
  candidates_.push_back({config});
}

// A time means nothing without a rival's beside it, so until there is one, only the first runs.
Evaluation DeviceEvaluator::Next(const std::optional<std::string>& incumbent) {
  const auto duel = [](TestBench& bench, std::span<const Program> pair) {
    return bench.Duel(pair[0], pair.size() == 2 ? &pair[1] : nullptr);
  };
  return NextResult(incumbent, /*one_at_a_time=*/!incumbent, duel).evaluation;
}

std::pair<std::string, std::optional<Failure>> DeviceEvaluator::NextUntimed() {
  const auto check = [](TestBench& bench, std::span<const Program> one) {
    return bench.Check(one[0]);
  };
  const auto [config, evaluation] = NextResult(std::nullopt, /*one_at_a_time=*/false, check);
  const auto* failed = std::get_if<FailedConfig>(&evaluation);
  return {config, failed == nullptr ? std::nullopt : std::optional(failed->failure)};
}

Evaluation DeviceEvaluator::Finals(std::span<const std::string> configs) {
  for (const std::string& config : configs) Request(config);
  while (!std::ranges::all_of(configs, [&](const auto& config) { return Request(config); }))
    team_.Wait();
  Begin({configs.begin(), configs.end()}, [](TestBench& bench, std::span<const Program> programs) {
    Verdict verdict = bench.Finals(programs);
    // All of these have run before, so none is suspected without evidence.
    if (verdict.failure && !verdict.culprit) verdict.failure->fault = Fault::kDeviceError;
    return verdict;
  });
  while (results_.empty()) team_.Wait();
  return std::exchange(results_, {}).front().evaluation;
}

DeviceEvaluator::Result DeviceEvaluator::NextResult(const std::optional<std::string>& rival,
                                                    bool one_at_a_time, const Judge& judge) {
  ForgetAllBut(rival);
  while (results_.empty()) {
    Candidate* const next = NextToBegin(one_at_a_time);
    if ((rival && !Request(*rival)) || next == nullptr || !team_.HasRoom()) {
      team_.Wait();
      continue;
    }
    next->has_begun = true;
    Begin(rival ? std::vector{next->config, *rival} : std::vector{next->config}, judge);
  }
  Result result = std::move(results_.front());
  results_.pop_front();

  const auto candidate = std::ranges::find(candidates_, result.config, &Candidate::config);
  const auto* failed = std::get_if<FailedConfig>(&result.evaluation);
  if (failed != nullptr && failed->config != result.config) {
    candidate->has_begun = false;
  } else {
    candidates_.erase(candidate);
  }
  return result;
}

DeviceEvaluator::Candidate* DeviceEvaluator::NextToBegin(bool one_at_a_time) {
  if (one_at_a_time && std::ranges::any_of(candidates_, &Candidate::has_begun)) return nullptr;
  for (Candidate& candidate : candidates_) {
    if (!candidate.has_begun && Request(candidate.config)) return &candidate;
    if (one_at_a_time) break;
  }
  return nullptr;
}

// Whether it is compiled already.
bool DeviceEvaluator::Request(const std::string& config) {
  std::shared_ptr<Slot>& slot = programs_[config];
  if (slot) return slot->has_value();
  slot = std::make_shared<Slot>();
  compiler_.Submit(problem_, config, [slot, inbox = team_.inbox()](OrFailure<Program> program) {
    inbox->Post([slot, program = std::move(program)] { *slot = program; });
  });
  return false;
}

// The result goes by the first config.
void DeviceEvaluator::Begin(const std::vector<std::string>& configs, const Judge& judge) {
  const auto programs = std::make_shared<std::vector<Program>>();
  for (const std::string& config : configs) {
    const OrFailure<Program>& program = **programs_.at(config);
    if (const auto* failure = std::get_if<Failure>(&program)) {
      results_.push_back({configs[0], FailedConfig{config, *failure}});
      return;
    }
    programs->push_back(std::get<Program>(program));
  }
  const auto run = [judge, programs, fastest = fastest_seconds_](TestBench& bench) {
    if (fastest) bench.NoteTime(*fastest);
    return judge(bench, *programs);
  };
  team_.Add({exam_, run}, [this, configs, programs](const Verdict& verdict) {
    for (const fb::SamplesT& samples : verdict.times) {
      fastest_seconds_ =
          std::min(fastest_seconds_.value_or(HUGE_VAL), std::ranges::min(samples.seconds));
    }
    results_.push_back({configs[0], ToEvaluation(problem_.workload, configs, *programs, verdict)});
  });
}

void DeviceEvaluator::ForgetAllBut(const std::optional<std::string>& rival) {
  std::erase_if(programs_, [&](const auto& entry) {
    return entry.first != rival &&
           std::ranges::count(candidates_, entry.first, &Candidate::config) == 0;
  });
}

}  // namespace tiletune
