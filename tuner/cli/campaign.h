#pragma once

#include <map>

#include "tuner/cli/family.h"
#include "tuner/cli/machines.h"
#include "tuner/cli/output.h"
#include "tuner/search/tune.h"

namespace tiletune {

// What a `tune` is asked for.
struct Agenda {
  // Those that the user named.
  std::vector<Workload> workloads;
  // For --any-m, and then these are tuned in their place.
  std::vector<Family> families;
  // How often each workload runs, by its spelling.
  std::map<std::string, double> counts;
};

// All the workloads of a `tune`, on one kind of device.
class Campaign {
 public:
  // Bad input shows here: before the first search, and before a log is created.
  Campaign(const Arguments& a, const Agenda& agenda, LikeDevices devices, bool is_alone);

  const Device& device() const { return devices_.device; }
  const Json& rows() const { return rows_; }
  // For the workloads that --any-m adds.
  const Json& added_rows() const { return added_rows_; }

  // Prints each result, and returns whether all succeeded. There is no log for --check-only.
  // The devices are free again afterwards.
  bool Run(Compiler& compiler, std::optional<Log> log);

 private:
  // What lives while it runs.
  struct Means {
    Compiler& compiler;
    std::optional<Log>& log;
    ProgressLine& line;
    DevicePool& pool;
  };

  // Searches that do not depend on each other.
  struct Round {
    std::vector<Task> tasks;
    std::vector<Space> spaces;
    // Of --total-time.
    double share_of_time = 1;
    // Then its results are not what the user asked for, even where the workloads are.
    bool is_preliminary = false;
  };

  Round Plan(std::span<const Workload> workloads) const;
  std::vector<Workload> FamilyMembers(const Log* log) const;
  void ChoosePanels(const Means& means);
  void RunRound(const Round& round, const Means& means);
  void RunInTurn(const Round& round, const Means& means);
  void RunTogether(const Round& round, const Means& means);
  // The user's own workload that this one stands for, if any.
  std::optional<Workload> AsNamed(Workload workload) const;
  Search SearchFor(const Round& round, size_t index, ProgressLine& line) const;
  std::optional<SearchResult> Recall(const Search& search, const Means& means) const;
  void Announce(const Round& round, size_t index, const Search& search) const;
  void LogAliases(const Search& search, Log& log) const;
  SearchResult Conduct(Search search, const Means& means) const;
  void Conclude(const Round& round, const Search& search, const SearchResult& result,
                double wall_seconds);

  const Arguments& a_;
  const Agenda& agenda_;
  LikeDevices devices_;
  bool is_alone_;
  Round main_round_;
  Json rows_ = Json::array();
  Json added_rows_ = Json::array();
  bool all_succeeded_ = true;
};

}  // namespace tiletune
