#include "agent/worker/sampling.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <utility>

namespace tiletune {
namespace {

// A call this long refills the caches in a negligible part of its time.
constexpr double kSelfWarmingSeconds = 5e-3;
constexpr double kShortestCallSeconds = 1e-9;
constexpr int kMostWarmUps = 8;
constexpr double kStillWarming = 0.97;
constexpr int kMostRetakes = 2;
constexpr double kDisturbance = 0.05;

// A last-level cache may need half a dozen sweeps to take in what another program evicted. So this
// goes on while the calls get faster, unless they are back to the `usual` time. Returns the least.
double WarmUp(const Contender& contender, int64_t calls, double usual) {
  double seconds = contender.run(calls);
  if (seconds >= kSelfWarmingSeconds) return seconds;
  for (int sweep = 1; sweep < kMostWarmUps && seconds * kStillWarming > usual; ++sweep) {
    const double before = std::exchange(seconds, std::min(seconds, contender.run(calls)));
    if (seconds > before * kStillWarming) break;
  }
  return seconds;
}

// Warms the contender up, doubling the calls until the clock's own cost no longer shows.
double Calibrate(const Contender& contender, double sample_seconds) {
  double seconds = WarmUp(contender, 1, 0);
  if (seconds >= kSelfWarmingSeconds) return seconds;
  for (int64_t calls = 1;; calls *= 2) {
    seconds = std::max(contender.run(calls), kShortestCallSeconds);
    if (seconds * static_cast<double>(calls) >= sample_seconds / 4) return seconds;
  }
}

// Being slow is no proof of a disturbance: the thread must also have lost its core for a while.
double Sample(const Contender& contender, int64_t calls, double usual, const LostTime& lost_time) {
  if (!lost_time) return contender.run(calls);
  for (int retakes = 0;; ++retakes) {
    const double lost_before = lost_time();
    const double seconds = contender.run(calls);
    const double lost = (lost_time() - lost_before) / static_cast<double>(calls);
    const bool was_disturbed = std::min(lost, seconds - usual) > kDisturbance * seconds;
    if (!was_disturbed || retakes == kMostRetakes) return seconds;
  }
}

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
  const size_t count = contenders.size();
  // Calibration counts here too, so that one interrupted sample cannot condemn a good kernel.
  std::vector<double> fastest;
  for (const Contender& contender : contenders) {
    fastest.push_back(contender.known_seconds > 0 ? contender.known_seconds
                                                  : Calibrate(contender, timing.sample_seconds));
  }

  std::vector<std::vector<double>> samples(count);
  size_t previous = count;
  for (size_t round = 0; round < timing.rounds; ++round) {
    for (size_t turn = 0; turn < count; ++turn) {
      const size_t i = (round + turn) % count;
      const double wanted = timing.sample_seconds / std::max(fastest[i], kShortestCallSeconds);
      const int64_t calls = std::max<int64_t>(1, std::llround(wanted));
      const bool is_warm = std::exchange(previous, i) == i || fastest[i] >= kSelfWarmingSeconds;
      if (!is_warm) WarmUp(contenders[i], 1 + calls / 8, fastest[i]);
      samples[i].push_back(Sample(contenders[i], calls, fastest[i], lost_time));
      const bool stale = round == 0 && contenders[i].known_seconds > 0;
      fastest[i] = stale ? samples[i].back() : std::min(fastest[i], samples[i].back());
    }
    if (count >= 2 && round < timing.give_up_ratios.size() &&
        fastest[0] > fastest[1] * timing.give_up_ratios[round]) {
      break;
    }
  }
  return samples;
}

}  // namespace tiletune
