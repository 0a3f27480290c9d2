#include "tuner/cli/workload_list.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "common/error.h"
#include "common/text.h"
#include "kernels/ops/registry.h"
#include "tuner/cli/shape_list.h"

namespace tiletune {
namespace {

bool NamesAFile(const std::string& argument) {
  if (Lowercase(argument).ends_with(".csv")) return true;
  if (argument.find('=') != std::string::npos) return false;
  std::error_code ignored;
  return std::filesystem::exists(argument, ignored) ||
         (argument.find(':') == std::string::npos && argument.find('.') != std::string::npos);
}

}  // namespace

std::vector<NamedWorkload> ReadNamedWorkloads(const Arguments& arguments) {
  std::vector<NamedWorkload> all;
  std::map<std::pair<std::string, std::string>, size_t> places;
  const auto add = [&](NamedWorkload entry) {
    if (arguments.strict_math) entry.workload = WithStrictMath(entry.workload);
    const auto [place, is_new] =
        places.try_emplace({entry.name, Spell(entry.workload)}, all.size());
    if (is_new) all.push_back({entry.name, entry.workload, 0});
    all[place->second].count += entry.count;
  };
  for (const std::string& argument : arguments.workloads) {
    if (const auto model = arguments.layers.find(argument); model != arguments.layers.end()) {
      std::ranges::for_each(model->second, add);
    } else if (Lowercase(argument).ends_with(".ttpkg")) {
      throw InputError("'{}' is a package; use model run, or name the .onnx file that it came from",
                       argument);
    } else if (NamesAFile(argument)) {
      std::ranges::for_each(ReadShapeList(argument), add);
    } else {
      for (const Workload& workload : ParseWorkloads(argument)) add({"", workload});
    }
  }
  if (all.empty() && !arguments.workloads.empty())
    throw InputError("there is no workload to work on; name one, or another model");
  return all;
}

std::vector<Workload> Distinct(std::span<const NamedWorkload> entries) {
  std::vector<Workload> workloads;
  std::set<std::string> seen;
  for (const NamedWorkload& entry : entries) {
    if (seen.insert(Spell(entry.workload)).second) workloads.push_back(entry.workload);
  }
  return workloads;
}

std::vector<Workload> ReadWorkloads(const Arguments& arguments) {
  return Distinct(ReadNamedWorkloads(arguments));
}

std::map<std::string, double> CountWorkloads(std::span<const NamedWorkload> entries) {
  std::map<std::string, double> counts;
  for (const NamedWorkload& entry : entries) counts[Spell(entry.workload)] += entry.count;
  return counts;
}

std::vector<Workload> TakeShard(std::vector<Workload> workloads, Shard shard) {
  std::set<std::pair<double, std::string>, std::greater<>> by_size;
  for (const Workload& workload : workloads) by_size.emplace(workload->Flops(), Spell(workload));
  std::set<std::string> ours;
  for (int64_t rank = 0; const auto& [flops, spelling] : by_size) {
    if (rank++ % shard.count == shard.index) ours.insert(spelling);
  }
  std::erase_if(workloads,
                [&](const Workload& workload) { return !ours.contains(Spell(workload)); });
  return workloads;
}

Workload ReadOneWorkload(const Arguments& arguments, std::string_view command) {
  const std::vector<Workload> workloads = ReadWorkloads(arguments);
  if (workloads.size() != 1) {
    throw InputError(
        "{} takes one workload, not {}; name just one{}", command, workloads.size(),
        arguments.layers.empty() ? "" : ", or use model compile and model run for a whole model");
  }
  return workloads.front();
}

}  // namespace tiletune
