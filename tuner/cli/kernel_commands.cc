// space, run and show.

#include "tuner/api/kernel.h"
#include "tuner/cli/commands.h"

namespace tiletune::cli {
namespace {

constexpr size_t kMaxValuesShown = 12;

void PrintSpace(const Task& task, const Json& space) {
  fmt::print("{}\n  {}{} of {:.0f} before constraints\n  default: {}\n\n", api::Describe(task),
             space["size_is_estimate"] ? "an estimated " : "", Count(space["size"], "config"),
             space["size_before_constraints"].get<double>(), space["default"].get<std::string>());
  Table knobs = {{"KNOB", "SIZE", "MEANING AND VALUES"}};
  for (const Json& knob : space["knobs"]) {
    std::vector<std::string> values = knob["values"];
    if (values.size() > kMaxValuesShown) {
      values.erase(values.begin() + kMaxValuesShown / 2, values.end() - kMaxValuesShown / 2);
      values.insert(values.begin() + kMaxValuesShown / 2, "...");
    }
    knobs.push_back({knob["name"], knob["size"].dump(),
                     Join(knob["factors"].get<std::vector<std::string>>(), " x ")});
    knobs.push_back({"", "", Join(values, " ")});
  }
  PrintTable(knobs, "  ");

  Table constraints = {{"CONSTRAINT", "REMOVES", "RULE"}};
  for (const Json& c : space.value("constraints", Json::array()))
    constraints.push_back({c["name"], c["removed"].dump(), c["rule"]});
  fmt::print("\n");
  PrintTable(constraints, "  ");
}

// What was read comes first, so that a list can be looked over before it is tuned.
void PrintSpaces(const api::SpaceResult& result) {
  Table table = {{"NAME", "WORKLOAD", "COUNT"}};
  for (const api::NamedWorkload& entry : result.read)
    table.push_back({entry.name, Spell(entry.workload), fmt::format("{}", entry.count)});
  const bool is_list = result.read.size() > 1 || !result.read[0].name.empty();
  if (is_list) PrintTable(table);
  const Json spaces = ToJson(result)["spaces"];
  for (size_t i = 0; i < spaces.size(); ++i) {
    if (is_list) fmt::print("\n");
    PrintSpace(result.spaces[i].task, spaces[i]);
  }
}

void PrintRun(const api::RunResult& result) {
  const auto* const record = std::get_if<Record>(&result.outcome);
  Table table =
      record != nullptr ? DescribeTime(*record) : Table{{"config", Spell(result.choice.config)}};
  table.front().back() += fmt::format(" ({})", result.choice.source);
  if (record == nullptr) {
    table.push_back({"outcome", std::string(Name(std::get<Failure>(result.outcome).fault))});
  } else if (result.max_error) {
    table.push_back({"outcome", fmt::format("ok, largest error {:.2g}", *result.max_error)});
  } else {
    table.push_back({"outcome", "ok on the kernel's own inputs, and unchecked on yours"});
  }
  fmt::print("{}\n", api::Describe(result.task));
  PrintTable(table, "  ");
}

}  // namespace

int SpaceCommand(Parser& p) {
  api::SpaceOptions options;
  const bool json = p.Parse(opt::ForSpace(options));

  const api::SpaceResult result = api::DescribeSpaces(options, Console().context());
  json ? PrintJson(ToJson(result)) : PrintSpaces(result);
  return 0;
}

int RunCommand(Parser& p) {
  api::RunOptions options;
  const bool json = p.Parse(opt::ForRun(options));

  const api::RunResult result = api::Run(options, Console().context());
  json ? PrintJson(ToJson(result)) : PrintRun(result);
  return std::holds_alternative<Failure>(result.outcome) ? Fail(std::get<Failure>(result.outcome))
                                                         : 0;
}

int ShowCommand(Parser& p) {
  api::ShowOptions options;
  const bool json = p.Parse(opt::ForShow(options));

  const auto [task, choice, text] = api::Show(options, Console().context());
  if (json) {
    PrintJson({{"workload", Spell(task.workload)},
               {"device", task.device.name},
               {"config", Spell(choice.config)},
               {"config_source", choice.source},
               {"emit", options.emit},
               {"text", text}});
  } else {
    Note(fmt::format("{} ({})", Spell(choice.config), choice.source));
    fmt::print("{}", text);
  }
  return 0;
}

}  // namespace tiletune::cli
