#include "tuner/api/workload_list.h"

#include <set>

#include "common/error.h"
#include "common/text.h"
#include "tuner/api/custom/kernel_file.h"
#include "tuner/api/model/dims.h"
#include "tuner/api/model/plan.h"
#include "tuner/api/shape_list.h"

namespace tiletune::api {
namespace {

bool NamesAFile(const std::string& argument) {
  if (Lowercase(argument).ends_with(".csv")) return true;
  if (argument.find('=') != std::string::npos) return false;
  std::error_code ignored;
  return std::filesystem::exists(argument, ignored) ||
         (argument.find(':') == std::string::npos && argument.find('.') != std::string::npos);
}

}  // namespace

std::vector<Workload> WorkloadList::Distinct() const {
  std::vector<Workload> workloads;
  std::set<std::string> seen;
  for (const NamedWorkload& entry : entries) {
    if (seen.insert(Spell(entry.workload)).second) workloads.push_back(entry.workload);
  }
  return workloads;
}

WorkloadList ReadWorkloadsOrNone(const WorkloadOptions& options, const Context& context) {
  options.Check();
  WorkloadList list{.cache = options.cache.empty() ? "warm" : options.cache};
  std::map<std::pair<std::string, std::string>, size_t> places;
  const auto add = [&](NamedWorkload entry) {
    if (options.strict_math) entry.workload = WithStrictMath(entry.workload);
    if (options.strict_math && entry.lead) entry.lead = WithStrictMath(*entry.lead);
    const auto [place, is_new] = places.try_emplace(
        {entry.name, Spell(entry.workload) + Spell(entry.lead.value_or(Workload()))},
        list.entries.size());
    if (is_new) list.entries.push_back({entry.name, entry.workload, 0, true, entry.lead, true});
    list.entries[place->second].is_extra &= entry.is_extra;
    list.entries[place->second].count += entry.count;
    list.entries[place->second].is_layer &= entry.is_layer;
  };
  const auto add_names = [&](const LayerList& names) {
    if (!names.layers.empty() && std::ranges::count(list.layer_lists, names) == 0)
      list.layer_lists.push_back(names);
  };
  for (const std::string& argument : options.workloads) {
    const std::string extension = Lowercase(std::filesystem::path(argument).extension().string());
    if (NamesAModel(argument)) {
      const ModelPlan plan =
          PlanFile(ReadFixedModel(argument, options, context), options, OutputGuard({}));
      WarnIfUnsupported(plan, argument, context);
      const WorkloadList own = plan.Layers(argument, options, options.cache);
      if (own.entries.empty()) context.Note(fmt::format("'{}' has no workload to tune", argument));
      std::ranges::for_each(own.entries, add);
      if (std::ranges::count(list.models, argument) == 0) list.models.push_back(argument);
      std::ranges::for_each(own.layer_lists, add_names);
      std::ranges::copy(own.external_data, std::back_inserter(list.external_data));
      if (own.cache == "cold") list.cache = own.cache;
    } else if (Lowercase(argument).ends_with(".ttpkg")) {
      throw InputError("'{}' is a package; use model run, or name the .onnx file that it came from",
                       argument);
    } else if (extension == ".toml") {
      add({"", ReadKernelFile(argument, list.external_data)});
    } else if (extension == ".c" || extension == ".comp") {
      throw InputError(
          "'{}' is a kernel's source; name a .toml file that gives its knobs and buffers",
          argument);
    } else if (NamesAFile(argument)) {
      LayerList names{std::filesystem::path(argument).filename()};
      for (const NamedWorkload& row :
           ReadShapeList(argument, [&](const std::string& text) { context.Note(text); })) {
        add(row);
        const Workload tuned = options.strict_math ? WithStrictMath(row.workload) : row.workload;
        if (!row.name.empty()) names.layers.push_back({row.name, Spell(tuned), row.count});
      }
      add_names(names);
    } else {
      for (const Workload& workload : ParseWorkloads(argument)) add({"", workload});
    }
  }
  if (!options.workloads.empty() && list.models.empty() &&
      (!SpellModelOptions(options).empty() || options.max_workspace)) {
    throw InputError(
        "{} is for a model; name an .onnx file, or leave it out",
        options.max_workspace ? "--max-workspace" : SpellModelOptions(options).front());
  }
  return list;
}

WorkloadList ReadWorkloads(WorkloadOptions& options, const Context& context) {
  WorkloadList list = ReadWorkloadsOrNone(options, context);
  if (list.entries.empty() && !options.workloads.empty())
    throw InputError("there is no workload to work on; name one, or another model");
  options.cache = list.cache;
  return list;
}

WorkloadList ReadOneWorkload(WorkloadOptions& options, std::string_view job,
                             const Context& context) {
  WorkloadList list = ReadWorkloads(options, context);
  if (list.Distinct().size() == 1) return list;
  throw InputError(
      "{} takes one workload, not {}; name just one{}", job, list.Distinct().size(),
      list.models.empty() ? "" : ", or use model compile and model run for a whole model");
}

Overrides ParseOverrides(const SpaceOptions& options) {
  Overrides overrides{.pins = ParseConfig(Join(options.pins, ","))};
  for (const std::string& split : options.splits) overrides.splits.push_back(ParseSplitRule(split));
  return overrides;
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

}  // namespace tiletune::api
