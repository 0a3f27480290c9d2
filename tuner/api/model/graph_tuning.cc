#include "tuner/api/model/graph_tuning.h"

#include <algorithm>

#include "common/clock.h"
#include "tuner/api/model/kernels.h"
#include "tuner/api/model/package_runner.h"
#include "tuner/api/tensor_files.h"
#include "tuner/model/backend/at_sizes.h"
#include "tuner/model/decision_search.h"

namespace tiletune::api {
namespace {

// Of timing, in each trial and in each turn of the last comparison.
constexpr double kTrialSeconds = 0.15;
constexpr int kDuelTurns = 2;

// Other work only ever adds to a time.
double LowerQuartile(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 4];
}

class GraphTuner {
 public:
  GraphTuner(const DeviceOptions& options, const model::ModelDevices& devices,
             const CompileWith& compile, const Context& context)
      : options_(options), devices_(devices), compile_(compile), context_(context) {}

  // An option that cannot be compiled only loses its trial.
  std::optional<model::ModelTrial> TryChanged(const model::Answers& answers) {
    try {
      return Try(answers);
    } catch (const Error& error) {
      WarnOf(error);
      return std::nullopt;
    }
  }

  std::optional<model::ModelTrial> Try(const model::Answers& answers) {
    model::ModelTrial trial{model::Decisions(answers)};
    const std::optional<model::CompiledModel> compiled = compile_(trial.decisions);
    ++trials_;
    const bool has_run =
        compiled && OnDevice(*compiled, [&](model::ModelBench& bench) {
          const std::vector<fb::SamplesT> samples = ValueOrThrow(bench.TimeSteps(kTrialSeconds));
          const PackagedModel& build = bench.build();
          for (size_t i = 0; const fb::StepT& step : build.program.steps) {
            const fb::LayerT& layer = build.model.layers[i];
            const std::string code =
                HasKernel(step) ? Hash(BytesOf(build.program.kernels[step.kernel].image)) : "";
            trial.steps.push_back(
                {layer.name, layer.config, code, LowerQuartile(samples[i++].seconds)});
          }
        });
    return has_run ? std::optional(trial) : std::nullopt;
  }

  std::optional<GraphTuning> Duel(const model::Answers& answers) {
    model::Decisions usual;
    compile_(usual);
    std::array<model::Decisions, 2> sides = {model::Decisions(answers),
                                             model::Decisions(UntunedAnswers(usual))};
    const std::array compiled = {compile_(sides[0]), compile_(sides[1])};
    // The untuned model may be beyond the limit.
    const bool are_same = sides[0].taken() == sides[1].taken() || !compiled[1];
    std::array<std::vector<double>, 2> samples;
    for (int turn = 0; turn < (are_same ? 1 : 2 * kDuelTurns); ++turn) {
      const int side = (turn + 1) / 2 % 2;
      const auto time = [&](model::ModelBench& bench) {
        std::ranges::copy(ValueOrThrow(bench.Time(kTrialSeconds)).seconds,
                          std::back_inserter(samples[side]));
      };
      if (!OnDevice(compiled[side].value(), time)) return std::nullopt;
    }
    const double tuned = LowerQuartile(samples[0]);
    const double untuned = are_same ? tuned : LowerQuartile(samples[1]);
    return GraphTuning{sides[tuned <= untuned ? 0 : 1].taken(), trials_, std::min(tuned, untuned),
                       untuned};
  }

 private:
  static model::Answers UntunedAnswers(const model::Decisions& usual) {
    model::Answers answers;
    for (const auto& [site, question] : usual.questions()) {
      if (std::ranges::count(question.options, kDefaultOption) > 0) answers[site] = kDefaultOption;
    }
    return answers;
  }

  // Returns whether it ran. Why a model fails is for its check to say.
  bool OnDevice(const model::CompiledModel& compiled,
                const std::function<void(model::ModelBench&)>& time) {
    std::vector<PackagedModel> builds = {compiled.Named("trial")};
    // A run drops the steps that its sizes do not choose, so each layer takes its site along.
    for (const auto& [step, site] : compiled.sites) builds[0].model.layers[step].config = site;
    const Tensors inputs = WithStandIns({}, SizeBuilds(builds, {}).model);
    if (!machine_) {
      DeviceOptions finding = ForFindingMachine(options_);
      finding.upload_bytes = 2 * std::ssize(builds[0].constants);
      machine_ = ReachOneDevice(finding, context_);
    }
    Agent& agent = machine_->members.front().agent.value();
    agent.AwaitTurn(devices_.main(), options_.rest,
                    [&](const std::string& why) { context_.observer.OnWaiting("", why); });
    try {
      model::ModelBench bench(agent, devices_, builds[0], inputs);
      ValueOrThrow(bench.Run());
      time(bench);
      return true;
    } catch (const Error& error) {
      WarnOf(error);
      return false;
    }
  }

  void WarnOf(const Error& error) const {
    context_.Warn(fmt::format("a trial of the whole model has failed: {}", error.what()));
  }

  const DeviceOptions& options_;
  const model::ModelDevices& devices_;
  const CompileWith& compile_;
  const Context& context_;
  std::optional<LikeDevices> machine_;
  int64_t trials_ = 0;
};

}  // namespace

std::optional<GraphTuning> TuneGraph(const DeviceOptions& options,
                                     const model::ModelDevices& devices, const CompileWith& compile,
                                     const model::Answers& given, double seconds,
                                     const Context& context) {
  const Stopwatch spent;
  context.Note(
      fmt::format("tuning the whole model for up to {}", FormatSeconds(std::max(seconds, 0.0))));
  GraphTuner tuner(options, devices, compile, context);
  std::optional<model::ModelTrial> first = tuner.Try(given);
  if (!first) return std::nullopt;
  // The duel takes about as long as the first trial, which compiles every kernel.
  const double for_duel = spent.Seconds() + 2 * kDuelTurns * kTrialSeconds;
  const model::ModelTrials trials{std::bind_front(&GraphTuner::TryChanged, &tuner),
                                  [&] { return seconds - for_duel - spent.Seconds(); }};
  return tuner.Duel(SearchDecisions(*std::move(first), trials));
}

}  // namespace tiletune::api
