#include "tuner/search/tune.h"

namespace tiletune {

std::optional<SearchResult> FindFinished(const Search& search, const Log& log) {
  const std::vector<Trial> trials = FinishedTrials(log, search.task);
  const Budget& budget = search.budget;
  const bool is_finished = budget.trials ? std::ssize(trials) >= *budget.trials
                                         : !budget.seconds && search.stops_when_gains_do &&
                                               log.HasConverged(search.task, search.settings);
  if (!is_finished || !log.IsSettled(search.task, search.settings)) return std::nullopt;
  return SearchResult{.best = log.Best(search.task), .tally = TallyUp(trials)};
}

SearchResult Tune(const Search& search, Evaluator& evaluator, Log& log) {
  Tuning tuning(search, log);
  tuning.Advance(evaluator);
  return tuning.Finish(evaluator);
}

SearchResult CheckSpace(const Search& search, DeviceEvaluator& evaluator) {
  const auto no_hints = [] { return std::vector<Point>(); };
  Feeder feeder(
      search, MakeStrategy(search.settings.strategy, search.space, search.settings.seed, no_hints),
      {});
  std::vector<Trial> trials;
  feeder.Feed(evaluator, {}, [&] {
    const auto [config, failure] = evaluator.NextUntimed();
    // All that pass are equal, so a descent spreads outwards from the default.
    trials.push_back({config, failure ? OrFailure<double>(*failure) : 1.0});
    feeder.Observe(trials.back());
    search.report(feeder.progress());
  });
  return {.ending = feeder.ending(), .tally = TallyUp(trials), .new_trials = feeder.new_trials()};
}

}  // namespace tiletune
