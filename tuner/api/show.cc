#include "common/interrupt.h"
#include "tuner/api/kernel.h"
#include "tuner/api/machines.h"

namespace tiletune::api {
namespace {

Json ToFlatcJson(const fb::LinkageT& linkage) {
  Json json = {{"entry", linkage.entry},
               {"data", linkage.data},
               {"data_offset", linkage.data_offset},
               {"end", linkage.end}};
  for (const fb::RelocationT& r : linkage.relocations)
    json["relocations"].push_back(
        {{"offset", r.offset}, {"symbol", r.symbol}, {"addend", r.addend}});
  return json;
}

// In the JSON from which flatc makes a Program of program.fbs.
std::string ToFlatcJson(const Program& program) {
  Json json = {{"arch", program.arch}};
  for (const fb::BufferT& b : program.buffers) {
    json["buffers"].push_back({{"name", b.name},
                               {"role", fb::EnumNameRole(b.role)},
                               {"bytes", b.bytes},
                               {"alignment", b.alignment}});
    if (b.is_watched) json["buffers"].back()["is_watched"] = true;
    if (b.restored_from >= 0) json["buffers"].back()["restored_from"] = b.restored_from;
  }
  for (const fb::StepT& s : program.steps) {
    Json bindings = Json::array();
    for (const fb::Binding& b : s.bindings)
      bindings.push_back({{"buffer", b.buffer()}, {"offset", b.offset()}});
    json["steps"].push_back({{"kernel", s.kernel},
                             {"bindings", bindings},
                             {"items", s.items},
                             {"slots", s.slots},
                             {"setup", s.setup},
                             {"passes", s.passes}});
    if (!s.spans.empty()) json["steps"].back()["spans"] = s.spans;
    if (!s.workgroups.empty()) json["steps"].back()["workgroups"] = s.workgroups;
  }
  for (const fb::KernelT& k : program.kernels) {
    json["kernels"].push_back({{"name", k.name},
                               {"threads", k.threads},
                               {"shared_bytes", k.shared_bytes},
                               {"image", k.image}});
    if (k.linkage) json["kernels"].back()["linkage"] = ToFlatcJson(*k.linkage);
  }
  return json.dump() + "\n";
}

std::string Emit(const Problem& problem, const Config& config, const std::string& what) {
  if (what == "program") return ToFlatcJson(ValueOrThrow(BuildProgram(problem, config)));
  static const std::map<std::string, Listing> kListings = {{"loops", Listing::kLoops},
                                                           {"llvm", Listing::kLlvm},
                                                           {"asm", Listing::kAssembly},
                                                           {"glsl", Listing::kGlsl},
                                                           {"spirv", Listing::kSpirv}};
  if (!kListings.contains(what)) throw InputError("there is no listing '{}'", what);
  return ValueOrThrow(ListProgram(problem, config, kListings.at(what)));
}

std::vector<std::string> SpellValues(const Knob& knob) {
  std::vector<std::string> values;
  for (const Value& value : knob.values) values.push_back(Spell(value));
  return values;
}

// A split with fewer outputs has only the innermost factors.
std::vector<std::string> Meanings(const Knob& knob) {
  size_t count = 1;
  for (const Value& value : knob.values) {
    if (const auto* factors = std::get_if<Factors>(&value))
      count = std::max(count, factors->size());
  }
  return {knob.meanings.end() - static_cast<ptrdiff_t>(count), knob.meanings.end()};
}

Json SpaceToJson(const Task& task, const Space& space, const Census& census) {
  Json entry = {{"workload", Spell(task.workload)},
                {"device", task.device.name},
                {"size", census.size},
                {"size_before_constraints", space.Product()},
                {"size_is_estimate", census.is_estimate},
                {"default", Spell(space.At(space.seeds.front()))}};
  entry["knobs"] = entry["constraints"] = Json::array();
  for (const Knob& knob : space.knobs) {
    entry["knobs"].push_back({{"name", knob.name},
                              {"size", knob.values.size()},
                              {"factors", Meanings(knob)},
                              {"values", SpellValues(knob)}});
  }
  for (size_t i = 0; i < space.constraints.size(); ++i) {
    const Constraint& constraint = space.constraints[i];
    entry["constraints"].push_back(
        {{"name", constraint.name}, {"rule", constraint.rule}, {"removed", census.removed[i]}});
  }
  return entry;
}

}  // namespace

ShowResult Show(ShowOptions options, const Context& context) {
  const InterruptScope scope(context.cancel);
  const Workload workload = ReadOneWorkload(options, "show", context).entries.front().workload;
  const Results results(options.db, context);
  const Task task{workload, FindDevice(options, results.log(), context), options.cache};
  const ConfigChoice choice = results.Choose(options.config, task);
  return {task, choice, Emit({workload, task.device.target}, choice.config, options.emit)};
}

SpaceResult DescribeSpaces(SpaceOptions options, const Context& context) {
  const InterruptScope scope(context.cancel);
  const WorkloadList list = ReadWorkloads(options, context);
  const Overrides overrides = ParseOverrides(options);
  const Device device = FindDevice(options, Log::ForReading(options.db), context);
  SpaceResult result{list.entries};
  for (const Workload& workload : list.Distinct()) {
    ThrowIfInterrupted();
    const Task task{workload, device, options.cache};
    const Space space = SearchSpace(task.ToProblem(), overrides);
    result.spaces.push_back({task, space, TakeCensus(space)});
  }
  return result;
}

Json ToJson(const SpaceResult& result) {
  Json json;
  for (const NamedWorkload& entry : result.read)
    json["read"].push_back(
        {{"name", entry.name}, {"workload", Spell(entry.workload)}, {"count", entry.count}});
  for (const auto& [task, space, census] : result.spaces)
    json["spaces"].push_back(SpaceToJson(task, space, census));
  return json;
}

}  // namespace tiletune::api
