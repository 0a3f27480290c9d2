// Who leads a search. A device's speed drifts, so a candidate is judged only by its ratio to the
// incumbent in the same rounds, and its cost is that ratio times the incumbent's cost.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tuner/log/records.h"

namespace tiletune {

class Standings {
 public:
  Standings(std::vector<Trial> logged, std::optional<std::string> incumbent);

  const std::vector<Trial>& trials() const { return trials_; }
  const std::optional<std::string>& incumbent() const { return incumbent_; }

  // Those that it has had in this run, in order.
  const std::vector<std::string>& incumbents() const { return incumbents_; }

  bool Contains(const std::string& config) const { return index_.contains(config); }

  // The config that was measured for this one, which is mostly itself.
  std::string OriginalOf(const std::string& config) const;

  // Empty for a config that failed or has not been tried.
  std::optional<double> Cost(const std::string& config) const;

  // Enters the candidate of a duel, which becomes the incumbent on a clear win.
  Trial Enter(const std::vector<Measurement>& duel);
  // Makes a config the incumbent, for having taken that share of the present one's time.
  Trial Promote(const std::string& config, double ratio);
  Trial EnterFailure(const Trial& failed);
  Trial EnterDuplicate(const std::string& config, const std::string& original);

  // The incumbent, and the cheapest others that are no duplicates.
  std::vector<std::string> Leaders(size_t count) const;

 private:
  Trial Put(Trial trial);

  std::vector<Trial> trials_;
  std::map<std::string, size_t> index_;
  // The costs, even of those that have failed since, as a duel against one may still be running.
  std::map<std::string, double> yardsticks_;
  std::optional<std::string> incumbent_;
  std::vector<std::string> incumbents_;
};

// Interference only ever slows a sample, so each heat's fastest quarter shows a kernel best.
double QuietSeconds(const Measurement& measurement);

}  // namespace tiletune
