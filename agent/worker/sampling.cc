#include "agent/worker/sampling.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <utility>

#include "common/clock.h"

namespace tiletune {
namespace {

// A call this long refills the caches in a negligible part of its time.
constexpr double kSelfWarmingSeconds = 5e-3;
constexpr double kShortestCallSeconds = 1e-9;
constexpr int kMaxWarmUps = 8;
constexpr double kStillWarming = 0.97;
constexpr int kMaxRetakes = 2;
constexpr size_t kSamplesInLongTurn = 3;
constexpr double kDisturbance = 0.05;
// Restoring or evicting a buffer is not timed, and may take far longer than the call.
constexpr double kMaxOverhead = 10;

// Samples one contender, and adds the time that its calls take to `spent`.
class Sampler {
 public:
  Sampler(const Contender& contender, double sample_seconds, double& spent)
      : contender_(contender),
        sample_seconds_(sample_seconds),
        spent_(spent),
        is_stale_(contender.known_seconds > 0),
        fastest_(is_stale_ ? contender.known_seconds : Calibrate()) {}

  // Calibration counts here too, so that one interrupted sample cannot condemn a good kernel.
  double fastest() const { return fastest_; }

  bool has_dear_warm_up() const { return fastest_ < kSelfWarmingSeconds && Calls() <= 2; }

  // After another's turn.
  void Rewarm() {
    if (fastest_ < kSelfWarmingSeconds) WarmUp(1 + Calls() / 8, fastest_);
  }

  // Being slow is no proof of a disturbance: the thread must also have lost its core for a while.
  double Sample(const LostTime& lost_time) {
    const int64_t calls = Calls();
    for (int retakes = 0;; ++retakes) {
      const double lost_before = lost_time ? lost_time() : 0;
      const double seconds = Run(calls);
      const double lost = lost_time ? (lost_time() - lost_before) / static_cast<double>(calls) : 0;
      if (std::min(lost, seconds - fastest_) > kDisturbance * seconds && retakes < kMaxRetakes)
        continue;
      fastest_ = std::exchange(is_stale_, false) ? seconds : std::min(fastest_, seconds);
      return seconds;
    }
  }

 private:
  int64_t Calls() const {
    return std::max<int64_t>(
        1, std::llround(sample_seconds_ / std::max(fastest_, kShortestCallSeconds)));
  }

  double Run(int64_t calls) {
    const double seconds = contender_.run(calls);
    spent_ += seconds * static_cast<double>(calls);
    return seconds;
  }

  // A last-level cache may need half a dozen sweeps to take in what another program evicted. So
  // this goes on while the calls get faster, unless they are back to the `usual` time. Returns the
  // least.
  double WarmUp(int64_t calls, double usual) {
    double seconds = Run(calls);
    if (seconds >= kSelfWarmingSeconds) return seconds;
    for (int sweep = 1; sweep < kMaxWarmUps && seconds * kStillWarming > usual; ++sweep) {
      const double before = std::exchange(seconds, std::min(seconds, Run(calls)));
      if (seconds > before * kStillWarming) break;
    }
    return seconds;
  }

  // Warms the contender up, doubling the calls until the clock's own cost no longer shows.
  double Calibrate() {
    if (contender_.checked_seconds >= kSelfWarmingSeconds) return contender_.checked_seconds;
    double seconds = WarmUp(1, 0);
    for (int64_t calls = 1; seconds * static_cast<double>(calls) <
                            std::min(sample_seconds_ / 4, kSelfWarmingSeconds);) {
      seconds = std::max(Run(calls *= 2), kShortestCallSeconds);
    }
    return seconds;
  }

  const Contender& contender_;
  const double sample_seconds_;
  double& spent_;
  // Its time is from an earlier job, when the device may have been faster.
  bool is_stale_;
  double fastest_;
};

double Now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

double SecondsOffCore() { return Now(CLOCK_MONOTONIC) - Now(CLOCK_THREAD_CPUTIME_ID); }

std::vector<std::vector<double>> SampleInTurns(std::span<const Contender> contenders,
                                               const fb::TimingT& timing,
                                               const LostTime& lost_time) {
  const Stopwatch wall;
  double spent = 0;
  std::vector<Sampler> samplers;
  for (const Contender& contender : contenders)
    samplers.emplace_back(contender, timing.sample_seconds, spent);
  const size_t count = samplers.size();
  // Where a warm-up costs as much as a sample, several samples share it.
  const bool warm_ups_are_dear =
      count > 1 && std::ranges::any_of(samplers, &Sampler::has_dear_warm_up);
  const size_t in_turn = warm_ups_are_dear ? kSamplesInLongTurn : 1;

  std::vector<std::vector<double>> samples(count);
  size_t previous = count;
  for (size_t round = 0, taken = 0; taken < timing.rounds; ++round) {
    taken = std::min<size_t>(taken + in_turn, timing.rounds);
    for (size_t turn = 0; turn < count; ++turn) {
      const size_t i = (round + turn) % count;
      if (std::exchange(previous, i) != i) samplers[i].Rewarm();
      while (samples[i].size() < taken) samples[i].push_back(samplers[i].Sample(lost_time));
    }
    const bool is_lost =
        count >= 2 && round < timing.give_up_ratios.size() &&
        samplers[0].fastest() > samplers[1].fastest() * timing.give_up_ratios[round];
    const bool is_enough =
        timing.enough_seconds > 0 &&
        std::max(spent, wall.Seconds() / kMaxOverhead) >= timing.enough_seconds &&
        taken >= timing.fewest_rounds;
    if (is_lost || is_enough) break;
  }
  return samples;
}

}  // namespace tiletune
