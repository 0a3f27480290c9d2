#include "tuner/search/together.h"

#include <algorithm>
#include <deque>

#include "common/clock.h"

namespace tiletune {
namespace {

// Long enough to be worth making the device's inputs again.
constexpr int64_t kSliceTrials = 12;
constexpr double kMaxFinalsShare = 0.15;
// Finals take this many calls for their checks and their fewest rounds, besides their samples.
constexpr double kCallsInFinals = 80;
constexpr size_t kMaxKeptReferenceBytes = 100 << 20;

// One search, whose references are computed when they are needed.
class Entrant {
 public:
  Entrant(SharedSearch shared, Compiler& compiler, DevicePool& pool, Log& log)
      : shared_(std::move(shared)),
        compiler_(compiler),
        pool_(pool),
        tuning_(shared_.search, log) {}

  // Negative once it has ended.
  double promise() const {
    const std::optional<Prospect> prospect = tuning_.prospect();
    return prospect ? Promise(*prospect, shared_.count) : -1;
  }

  double SecondsToFinish() const {
    return (evaluator_ ? 0 : preparing_seconds_) + kCallsInFinals * tuning_.best_seconds() +
           shared_.search.WholeFinalsSeconds();
  }

  size_t reference_bytes() const {
    size_t bytes = 0;
    if (!evaluator_) return 0;
    for (const auto& [hash, blob] : evaluator_->test_vectors().blobs) bytes += blob.size();
    return bytes;
  }

  void DropReferences() { evaluator_.reset(); }

  void Advance(Budget slice) {
    const Stopwatch wall;
    tuning_.Advance(Prepared(), slice);
    wall_seconds_ += wall.Seconds();
  }

  TimedResult Finish() {
    const Stopwatch wall;
    const SearchResult result = tuning_.Finish(Prepared());
    DropReferences();
    return {result, wall_seconds_ + wall.Seconds()};
  }

 private:
  DeviceEvaluator& Prepared() {
    if (evaluator_) return *evaluator_;
    const Stopwatch preparing;
    evaluator_.emplace(shared_.search.task, compiler_, pool_);
    preparing_seconds_ = preparing.Seconds();
    return *evaluator_;
  }

  const SharedSearch shared_;
  Compiler& compiler_;
  DevicePool& pool_;
  Tuning tuning_;
  std::optional<DeviceEvaluator> evaluator_;
  double preparing_seconds_ = 0;
  double wall_seconds_ = 0;
};

void LimitReferences(std::deque<Entrant>& entrants, const Entrant& latest) {
  size_t bytes = latest.reference_bytes();
  for (Entrant& entrant : entrants) {
    if (&entrant == &latest) continue;
    if (bytes + entrant.reference_bytes() > kMaxKeptReferenceBytes) entrant.DropReferences();
    bytes += entrant.reference_bytes();
  }
}

}  // namespace

std::vector<TimedResult> TuneTogether(std::vector<SharedSearch> searches, double seconds,
                                      Compiler& compiler, DevicePool& pool, Log& log) {
  const Stopwatch clock;
  const double held_up_before = pool.seconds_held_up();
  std::deque<Entrant> entrants;
  for (SharedSearch& shared : searches) {
    shared.search.stops_when_gains_do = shared.may_converge;
    shared.search.finals_seconds =
        std::min(shared.search.finals_seconds,
                 kMaxFinalsShare * seconds / static_cast<double>(searches.size()));
    Entrant& entrant = entrants.emplace_back(std::move(shared), compiler, pool, log);
    entrant.Advance({.trials = 1});
    LimitReferences(entrants, entrant);
  }

  while (true) {
    double left = seconds - clock.Seconds() + pool.seconds_held_up() - held_up_before;
    for (const Entrant& entrant : entrants) left -= entrant.SecondsToFinish();
    Entrant& next = *std::ranges::max_element(entrants, {}, &Entrant::promise);
    if (left <= 0 || next.promise() < 0) break;
    next.Advance({kSliceTrials * static_cast<int64_t>(pool.Strength()), left});
    LimitReferences(entrants, next);
  }

  std::vector<TimedResult> results;
  for (Entrant& entrant : entrants) results.push_back(entrant.Finish());
  return results;
}

}  // namespace tiletune
