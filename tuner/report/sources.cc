#include "tuner/report/sources.h"

namespace tiletune {
namespace {

struct Use {
  std::vector<std::string> names;
  double calls = 0;
};

struct Source {
  std::string name;
  // By workload.
  std::map<std::string, Use> uses;
};

std::vector<Source> GatherSources(const std::vector<LayerName>& layers) {
  std::vector<Source> sources;
  for (const LayerName& layer : layers) {
    if (sources.empty() || sources.back().name != layer.source) sources.push_back({layer.source});
    Use& use = sources.back().uses[layer.workload];
    use.names.push_back(layer.name);
    use.calls += layer.calls;
  }
  return sources;
}

// Where a workload was tuned for several instruction sets, the fastest counts.
void AddUp(const Source& source, const std::multimap<std::string, TaskDigest*>& tasks,
           LogDigest& digest) {
  std::map<std::string, SourceDigest> by_device;
  for (const auto& [workload, use] : source.uses) {
    std::map<std::string, const TaskDigest*> fastest;
    for (auto [at, end] = tasks.equal_range(workload); at != end; ++at) {
      TaskDigest& task = *at->second;
      task.layers = use.names;
      task.calls = use.calls;
      if (!task.best) continue;
      const Setup& setup = digest.setups[task.setup];
      const TaskDigest*& known = fastest[setup.device + setup.mode];
      if (known == nullptr || task.LayerSeconds() < known->LayerSeconds()) known = &task;
    }
    for (const auto& [device, task] : fastest) {
      SourceDigest& sum =
          by_device.try_emplace(device, SourceDigest{source.name, task->setup}).first->second;
      const double untuned = use.calls * task->best->default_seconds;
      sum.workloads = std::ssize(source.uses);
      sum.tuned += 1;
      sum.seconds += task->LayerSeconds();
      sum.default_seconds += untuned > 0 ? untuned : task->LayerSeconds();
    }
  }
  for (const auto& [device, sum] : by_device) digest.sources.push_back(sum);
}

}  // namespace

void NameLayers(const std::vector<LayerName>& layers, LogDigest& digest) {
  std::multimap<std::string, TaskDigest*> tasks;
  for (TaskDigest& task : digest.tasks) tasks.emplace(Spell(task.workload), &task);
  for (const Source& source : GatherSources(layers)) AddUp(source, tasks, digest);
}

}  // namespace tiletune
