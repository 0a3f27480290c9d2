#include "tuner/search/allot.h"

#include <algorithm>
#include <cmath>

namespace tiletune {
namespace {

// A default is seldom further than this from the best, though it may be far from the peak.
constexpr double kMaxToSave = 0.25;
// So many trials without a gain make the next a quarter as likely to bring one.
constexpr double kDiscouragingTrials = 12;

}  // namespace

double Promise(const Prospect& p, double count) {
  // It has had no trial, or nothing has worked yet.
  if (p.seconds == 0 || p.seconds_per_trial == 0) return HUGE_VAL;
  const double to_save =
      std::clamp(p.seconds - p.least_seconds, 0.01 * p.seconds, kMaxToSave * p.seconds);
  const double chance =
      std::pow(1 + static_cast<double>(p.trials_without_gain) / kDiscouragingTrials, -2);
  return count * to_save * chance / p.seconds_per_trial;
}

}  // namespace tiletune
