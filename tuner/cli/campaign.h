#pragma once

#include <map>

#include "tuner/cli/machines.h"
#include "tuner/cli/output.h"
#include "tuner/search/tune.h"

namespace tiletune {

// All the workloads of a `tune`, on one kind of device.
class Campaign {
 public:
  // Bad input shows here: before the first search, and before a log is created.
  // `counts` says how often each workload runs, by its spelling.
  Campaign(const Arguments& a, std::span<const Workload> workloads,
           std::map<std::string, double> counts, LikeDevices devices, bool is_alone);

  const Device& device() const { return devices_.device; }
  const Json& rows() const { return rows_; }

  // Prints each result, and returns whether all succeeded. There is no log for --check-only.
  // The devices are free again afterwards.
  bool Run(Compiler& compiler, std::optional<Log> log);

 private:
  // What lives while it runs.
  struct Means {
    Compiler& compiler;
    std::optional<Log>& log;
    ProgressLine& line;
    Team& team;
  };

  void RunInTurn(const Means& means);
  void RunTogether(const Means& means);
  Search SearchFor(size_t index, ProgressLine& line) const;
  std::optional<SearchResult> Recall(const Search& search, const Means& means) const;
  void Announce(size_t index, const Search& search) const;
  void LogNamesakes(const Search& search, Log& log) const;
  SearchResult Conduct(Search search, const Means& means) const;
  void Conclude(const Search& search, const SearchResult& result, double wall_seconds);

  const Arguments& a_;
  std::map<std::string, double> counts_;
  LikeDevices devices_;
  bool is_alone_;
  std::vector<Task> tasks_;
  std::vector<Space> spaces_;
  Json rows_ = Json::array();
  bool all_succeeded_ = true;
};

}  // namespace tiletune
