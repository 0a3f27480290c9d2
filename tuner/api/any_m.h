// For --any-m: the workloads that differ only in m, and will become one function.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "kernels/ops/matmul/params.h"
#include "tuner/api/workload_list.h"
#include "tuner/log/log.h"

namespace tiletune::api {

class Family {
 public:
  // Throws InputError if its m cannot vary.
  explicit Family(const Workload& member);

  bool Has(const Workload& workload) const;
  void Add(int64_t m) { named_.insert(m); }
  const std::set<int64_t>& named_sizes() const { return named_; }

  // The user's own, if any.
  const std::optional<PanelLayout>& panel() const { return shape_.panel; }

  // With "any" for m, and no panel; and what tells its C function from others.
  std::string Spelling() const;
  std::string Identifier() const;

  // The largest member, with no panel but the user's. Most of the time is spent in it, so its best
  // config decides the panel of all.
  Workload Lead() const;

  // The sizes named, and those that it takes to cover any other well, from 1 up.
  std::set<int64_t> Sizes() const;
  std::vector<Workload> Members(const std::optional<PanelLayout>& panel) const;

  // Whether the packed weight's panel is yet to be chosen.
  bool NeedsPanel() const;

  // The one that this config gives the lead, where one is needed. The config may be partial.
  std::optional<PanelLayout> PanelFrom(const Config& config, const Device& device,
                                       const std::string& cache) const;

  // For a processor that the user's panel was not meant for.
  Family WithoutPanel() const;

  // Those with which the log has members, on any device.
  std::set<PanelLayout> LoggedPanels(const Log& log) const;

 private:
  // Its m means nothing.
  MatmulParams shape_;
  std::set<int64_t> named_;
};

// In the order in which each first appears. Throws InputError.
std::vector<Family> GatherFamilies(std::span<const Workload> workloads);

// The same, but only those whose leads are in the shard.
std::vector<Family> GatherFamilies(std::span<const Workload> workloads, Shard shard);

// Throws InputError if --any-m is given for a GPU.
void CheckAnyM(bool any_m, bool is_gpu);

// That of a matmul's packed weight. The config may be partial.
PanelLayout PanelOfConfig(const Task& task, const Config& config);
Workload WithPanel(const Workload& workload, const std::optional<PanelLayout>& panel);

// The workload with each panel for which the log has a task.
std::vector<Workload> LoggedWithPanels(const Workload& workload, const Log& log);

}  // namespace tiletune::api
