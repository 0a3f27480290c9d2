#include "tuner/report/sources.h"

namespace tiletune {
namespace {

struct Use {
  std::vector<std::string> names;
  double calls = 0;
};

// By workload.
std::map<std::string, Use> GatherUses(const LayerList& list) {
  std::map<std::string, Use> uses;
  for (const auto& [name, workload, calls] : list.layers) {
    uses[workload].names.push_back(name);
    uses[workload].calls += calls;
  }
  return uses;
}

// Where a workload was tuned for several instruction sets, the fastest counts.
void AddUp(const LayerList& list, const std::multimap<std::string, TaskDigest*>& tasks,
           LogDigest& digest) {
  const std::map<std::string, Use> uses = GatherUses(list);
  std::map<std::string, SourceDigest> by_device;
  std::multimap<std::string, TaskDigest*> on_device;
  for (const auto& [workload, use] : uses) {
    std::map<std::string, const TaskDigest*> fastest;
    for (auto [at, end] = tasks.equal_range(workload); at != end; ++at) {
      TaskDigest& task = *at->second;
      task.layers = use.names;
      task.calls = use.calls;
      if (!task.best) continue;
      const Setup& setup = digest.setups[task.setup];
      on_device.emplace(setup.device + setup.mode, &task);
      const TaskDigest*& known = fastest[setup.device + setup.mode];
      if (known == nullptr || task.LayerSeconds() < known->LayerSeconds()) known = &task;
    }
    for (const auto& [device, task] : fastest) {
      SourceDigest& sum =
          by_device.try_emplace(device, SourceDigest{list.source, task->setup}).first->second;
      const double untuned = use.calls * task->best->default_seconds;
      sum.workloads = std::ssize(uses);
      sum.tuned += 1;
      sum.seconds += task->LayerSeconds();
      sum.default_seconds += untuned > 0 ? untuned : task->LayerSeconds();
    }
  }
  for (const auto& [device, task] : on_device) task->source_seconds = by_device[device].seconds;
  for (const auto& [device, sum] : by_device) digest.sources.push_back(sum);
}

}  // namespace

void NameLayers(const std::vector<LayerList>& lists, LogDigest& digest) {
  std::multimap<std::string, TaskDigest*> tasks;
  for (TaskDigest& task : digest.tasks) tasks.emplace(Spell(task.workload), &task);
  for (const LayerList& list : lists) AddUp(list, tasks, digest);
}

}  // namespace tiletune
