#include "common/error.h"
#include "common/interrupt.h"
#include "common/text.h"
#include "kernels/program/build.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/machines.h"
#include "tuner/cli/output.h"
#include "tuner/cli/workload_list.h"

namespace tiletune {
namespace {

constexpr size_t kMaxValuesShown = 12;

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
                {"size_is_estimate", census.is_estimate},
                {"default", Spell(space.At(space.seeds.front()))}};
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

void PrintSpace(const Task& task, const Space& space, const Census& census) {
  fmt::print("{}\n  {}{} of {:.0f} before constraints\n  default: {}\n\n", Describe(task),
             census.is_estimate ? "an estimated " : "", Count(census.size, "config"),
             space.Product(), Spell(space.At(space.seeds.front())));
  Table knobs = {{"KNOB", "SIZE", "MEANING AND VALUES"}};
  for (const Knob& knob : space.knobs) {
    std::vector<std::string> values = SpellValues(knob);
    if (values.size() > kMaxValuesShown) {
      values.erase(values.begin() + kMaxValuesShown / 2, values.end() - kMaxValuesShown / 2);
      values.insert(values.begin() + kMaxValuesShown / 2, "...");
    }
    knobs.push_back({knob.name, std::to_string(knob.values.size()), Join(Meanings(knob), " x ")});
    knobs.push_back({"", "", Join(values, " ")});
  }
  PrintTable(knobs, "  ");
  Table constraints = {{"CONSTRAINT", "REMOVES", "RULE"}};
  for (size_t i = 0; i < space.constraints.size(); ++i) {
    const Constraint& constraint = space.constraints[i];
    constraints.push_back({constraint.name, std::to_string(census.removed[i]), constraint.rule});
  }
  fmt::print("\n");
  PrintTable(constraints, "  ");
}

// What was read, so that a list can be looked over before it is tuned.
void PrintEntries(std::span<const NamedWorkload> entries) {
  Table table = {{"NAME", "WORKLOAD", "COUNT"}};
  for (const NamedWorkload& entry : entries)
    table.push_back({entry.name, Spell(entry.workload), fmt::format("{}", entry.count)});
  PrintTable(table);
  fmt::print("\n");
}

int ShowSpaces(const Arguments& arguments) {
  const std::vector<NamedWorkload> entries = ReadNamedWorkloads(arguments);
  const std::vector<Workload> workloads = Distinct(entries);
  const Overrides overrides = ParseOverrides(arguments);
  const Device device = FindDevice(arguments, Log::ForReading(arguments.db));
  Json result;
  for (const auto& [name, workload, count] : entries)
    result["read"].push_back({{"name", name}, {"workload", Spell(workload)}, {"count", count}});
  if (!arguments.json && (entries.size() > 1 || !entries[0].name.empty())) PrintEntries(entries);
  for (const Workload& workload : workloads) {
    ThrowIfInterrupted();
    const Task task{workload, device, arguments.cache};
    const Space space = SearchSpace(task.ToProblem(), overrides);
    const Census census = TakeCensus(space);
    result["spaces"].push_back(SpaceToJson(task, space, census));
    if (arguments.json) continue;
    if (&workload != workloads.data()) fmt::print("\n");
    PrintSpace(task, space, census);
  }
  if (arguments.json) PrintJson(result);
  return 0;
}

}  // namespace

Command SpaceCommand() {
  return {"space",
          "Describe a search space: its knobs, their values and its constraints",
          "space dense:m=224,n=512,k=768 --split tile_m:policy=factors,outputs=3",
          {Takes::kWorkloads, Takes::kOverrides, Takes::kDevice, Takes::kAgent, Takes::kSnapshot,
           Takes::kLog, Takes::kJson},
          ShowSpaces};
}

}  // namespace tiletune
