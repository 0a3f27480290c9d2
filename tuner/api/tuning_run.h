#pragma once

#include <map>

#include "tuner/api/any_m.h"
#include "tuner/api/machines.h"
#include "tuner/api/tune.h"
#include "tuner/search/tune.h"

namespace tiletune::api {

// What a `tune` is asked for.
struct TaskList {
  // Those of this shard that the user asked for.
  std::vector<Workload> named;
  // The same, but for --any-m those that choose each family's panel.
  std::vector<Workload> leads;
  // Tuned after those, each with the panel of its lead's best config, if it has a lead.
  std::vector<std::pair<Workload, std::optional<Workload>>> followers;
  // How often each workload runs, by its spelling.
  std::map<std::string, double> counts;
};

// All the workloads of a `tune`, on one kind of device.
class TuningRun {
 public:
  // Bad input shows here: before the first search, and before a log is created.
  TuningRun(const TuneOptions& options, const TaskList& tasks, LikeDevices devices, bool is_alone,
            const Context& context);

  const Device& device() const { return devices_.device; }
  const std::vector<TuneRow>& rows() const { return rows_; }
  const std::vector<std::string>& failures() const { return failures_; }

  // There is no log for --check-only.
  // The devices are free again afterwards.
  void Run(Compiler& compiler, std::optional<Log> log);

 private:
  // What lives while it runs.
  struct Resources {
    Compiler& compiler;
    std::optional<Log>& log;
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
  Config BestConfig(const Task& lead, const Log* log) const;
  Round PlanFollowers(const Log* log) const;
  void RunRound(const Round& round, const Resources& resources);
  void RunInTurn(const Round& round, const Resources& resources);
  void RunTogether(const Round& round, const Resources& resources);
  // The user's own workload that this one stands for, if any.
  std::optional<Workload> AsNamed(Workload workload) const;
  Search SearchFor(const Round& round, size_t index) const;
  std::optional<SearchResult> Recall(const Search& search, const Resources& resources) const;
  void Announce(const Round& round, size_t index, const Search& search) const;
  void LogAliases(const Search& search, Log& log) const;
  SearchResult Conduct(Search search, const Resources& resources) const;
  void Conclude(const Round& round, const Search& search, const SearchResult& result,
                double wall_seconds);
  void Fail(const std::string& why);

  const TuneOptions& options_;
  const TaskList& tasks_;
  LikeDevices devices_;
  const Context& context_;
  // By which the observer knows it. Empty if it is the only one.
  const std::string name_;
  Round main_round_;
  std::vector<TuneRow> rows_;
  std::vector<std::string> failures_;
  std::vector<std::string> unsearched_;
};

}  // namespace tiletune::api
