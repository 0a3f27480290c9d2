#include "tuner/measure/device_evaluator.h"

#include <algorithm>
#include <cmath>

#include "tuner/measure/default_answers.h"
#include "tuner/measure/probing.h"

namespace tiletune {
namespace {

constexpr double kProbeSeconds = 0.02;
// Enough that the finals of a usual search compile nothing again.
constexpr size_t kMaxKeptPrograms = 128;

Evaluation ToEvaluation(const Workload& workload, std::span<const std::string> configs,
                        std::span<const Program> programs, const BenchResult& result) {
  if (result.failure) {
    return FailedConfig{configs[result.culprit.value_or(0)], *result.failure, result.conditions};
  }
  const bool packs = workload->packs_ahead();
  std::vector<Measurement> measurements;
  for (size_t i = 0; i < result.times.size(); ++i) {
    measurements.push_back({configs[i], HashOf(programs[i]), result.times[i].seconds,
                            packs ? result.times[i].setup_seconds : 0, result.conditions,
                            result.heats});
  }
  return measurements;
}

}  // namespace

DeviceEvaluator::DeviceEvaluator(const Task& task, Compiler& compiler, DevicePool& pool)
    : problem_(task.ToProblem()),
      test_vectors_(PrepareTestVectors(
          task, [&] { return compiler.Compile(problem_, ""); }, pool)),
      compiler_(compiler),
      pool_(pool) {}

size_t DeviceEvaluator::Room() const {
  const size_t most = pool_.Strength() + compiler_.Lookahead();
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

Evaluation DeviceEvaluator::Race(std::span<const std::string> configs, double seconds) {
  return Contest(configs, [seconds](TestBench& bench, std::span<const Program> programs) {
    return bench.Race(programs, seconds);
  });
}

Evaluation DeviceEvaluator::Finals(std::span<const std::string> configs, double seconds,
                                   bool may_overrun) {
  return Contest(configs, [=](TestBench& bench, std::span<const Program> programs) {
    return bench.Finals(programs, seconds, may_overrun);
  });
}

void DeviceEvaluator::Remember(const std::string& config, const std::string& program_hash) {
  originals_.emplace(program_hash, config);
}

Probing DeviceEvaluator::ReadLimits(const std::string& config, bool with_bandwidth) {
  const std::vector<Probe> probes = ProbesFor(problem_.target, with_bandwidth);
  std::vector<std::string> field = {config};
  std::ranges::transform(probes, std::back_inserter(field), SpellProbe);
  const Evaluation evaluation = Race(field, kProbeSeconds);
  const auto* times = std::get_if<std::vector<Measurement>>(&evaluation);
  const auto* failed = std::get_if<FailedConfig>(&evaluation);
  if (failed != nullptr && failed->config == config && failed->failure.fault != Fault::kDeviceError)
    return *failed;
  if (times == nullptr) return NoProbe();
  std::vector<double> fastest;
  for (const Measurement& time : *times) fastest.push_back(std::ranges::min(time.samples));
  return Reading{problem_.workload->Flops() / fastest.front(),
                 LimitsFrom(probes, std::span(fastest).subspan(1), problem_.target,
                            problem_.workload->dtype())};
}

Evaluation DeviceEvaluator::Contest(std::span<const std::string> configs, const Judge& judge) {
  for (const std::string& config : configs) Request(config);
  while (!std::ranges::all_of(configs, [&](const auto& config) { return Request(config); }))
    pool_.Wait();
  const auto judge_veterans = [judge](TestBench& bench, std::span<const Program> programs) {
    BenchResult result = judge(bench, programs);
    // All of these have run before, so none is suspected without evidence.
    if (result.failure && !result.culprit) result.failure->fault = Fault::kDeviceError;
    return result;
  };
  std::optional<Evaluation> result;
  Begin({configs.begin(), configs.end()}, judge_veterans,
        [&](Evaluation evaluation) { result = std::move(evaluation); });
  while (!result) pool_.Wait();
  return *result;
}

DeviceEvaluator::Result DeviceEvaluator::NextResult(const std::optional<std::string>& rival,
                                                    bool one_at_a_time, const Judge& judge) {
  LimitPrograms(rival);
  while (results_.empty()) {
    Candidate* const next = NextToBegin(one_at_a_time);
    if ((rival && !Request(*rival)) || next == nullptr || !pool_.HasRoom()) {
      // What has been compiled meanwhile is timed first.
      if (pool_.HasRoom() && pool_.inbox()->IsEmpty()) compiler_.CompileWhileIdle();
      pool_.Wait();
      continue;
    }
    next->has_begun = true;
    const auto finish = [this, config = next->config](Evaluation evaluation) {
      results_.push_back({config, std::move(evaluation)});
    };
    if (const std::optional<std::string> original = OriginalOf(next->config)) {
      finish(Duplicate{next->config, *original});
    } else {
      Begin(rival ? std::vector{next->config, *rival} : std::vector{next->config}, judge, finish);
    }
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
  // Only what has passed can stand for its duplicates.
  if (failed != nullptr)
    std::erase_if(originals_, [&](const auto& entry) { return entry.second == failed->config; });
  return result;
}

DeviceEvaluator::Candidate* DeviceEvaluator::NextToBegin(bool one_at_a_time) {
  if (one_at_a_time && std::ranges::any_of(candidates_, &Candidate::has_begun)) return nullptr;
  for (Candidate& candidate : candidates_) {
    if (!candidate.has_begun && Request(candidate.config)) {
      // A duplicate waits to hear how its original has fared.
      const std::string original = OriginalOf(candidate.config).value_or("");
      if (std::ranges::count(candidates_, original, &Candidate::config) == 0) return &candidate;
    }
    if (one_at_a_time) break;
  }
  return nullptr;
}

// For a config that is compiled. Empty if it is the first with its code.
std::optional<std::string> DeviceEvaluator::OriginalOf(const std::string& config) {
  const auto* program = std::get_if<Program>(&**programs_.at(config));
  if (program == nullptr) return std::nullopt;
  const std::string& first = originals_.emplace(HashOf(*program), config).first->second;
  return first == config ? std::nullopt : std::optional(first);
}

// Whether it is compiled already.
bool DeviceEvaluator::Request(const std::string& config) {
  std::shared_ptr<Slot>& slot = programs_[config];
  if (slot) return slot->has_value();
  slot = std::make_shared<Slot>();
  compiler_.Submit(problem_, config, [slot, inbox = pool_.inbox()](OrFailure<Program> program) {
    inbox->Post([slot, program = std::move(program)] { *slot = program; });
  });
  return false;
}

void DeviceEvaluator::Begin(const std::vector<std::string>& configs, const Judge& judge,
                            const std::function<void(Evaluation)>& finish) {
  const auto programs = std::make_shared<std::vector<Program>>();
  for (const std::string& config : configs) {
    const OrFailure<Program>& program = **programs_.at(config);
    if (const auto* failure = std::get_if<Failure>(&program)) {
      finish(FailedConfig{config, *failure});
      programs_.erase(config);  // So that a second try compiles again.
      return;
    }
    programs->push_back(std::get<Program>(program));
  }
  const auto run = [judge, programs, fastest = fastest_seconds_](TestBench& bench) {
    if (fastest) bench.NoteTime(*fastest);
    return judge(bench, *programs);
  };
  pool_.Add({test_vectors_, run}, [this, configs, programs, finish](const BenchResult& result) {
    if (!result.times.empty()) {
      fastest_seconds_ = std::min(fastest_seconds_.value_or(HUGE_VAL),
                                  std::ranges::min(result.times.front().seconds));
    }
    finish(ToEvaluation(problem_.workload, configs, *programs, result));
  });
}

void DeviceEvaluator::LimitPrograms(const std::optional<std::string>& rival) {
  if (programs_.size() <= kMaxKeptPrograms) return;
  std::erase_if(programs_, [&](const auto& entry) {
    return entry.first != rival &&
           std::ranges::count(candidates_, entry.first, &Candidate::config) == 0;
  });
}

}  // namespace tiletune
