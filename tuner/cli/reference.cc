#include "tuner/cli/reference.h"

#include <regex>

#include "common/text.h"

namespace tiletune::cli {
namespace {

constexpr const char* kPreface = R"(# Commands

`tiletune help --markdown` writes this page from the commands' own options. Every command also takes
`--json`, which [prints one JSON object](output.md). An option marked \* may be repeated.
)";

std::string ListItem(const opt::Option& option) {
  using Kind = opt::Option::Kind;
  std::string use = std::regex_replace(option.names, std::regex(","), ", ");
  if (!option.types.empty() && !option.types[0].empty()) use += " " + Join(option.types, " ");
  const bool repeats = option.kind == Kind::kRepeated;
  return fmt::format("- `{}`{}{}: {}\n", use, repeats ? "\\*" : "",
                     option.is_required ? " (required)" : "", option.help);
}

std::string LinkTo(const std::string& group) {
  return fmt::format("[{}](#{})", Lowercase(Split(group, ' ').front()),
                     Join(Split(Lowercase(group), ' '), "-"));
}

}  // namespace

std::string WriteReference(std::span<const Command> commands) {
  std::string page = kPreface;
  // Each is listed once, as the first command to use it has it.
  std::map<std::string, std::string> groups;
  for (const Command& command : commands) {
    if (command.run == nullptr) continue;
    page += fmt::format("\n## {}\n\n{}: `tiletune {}`\n\n", command.name, command.summary,
                        command.example);
    std::map<std::string, std::string> items;
    for (const opt::Option& option : Parser::OptionsOf(command))
      items[option.group] += ListItem(option);
    page += items[""];
    items.erase("");
    std::vector<std::string> links;
    for (const auto& [group, text] : items) links.push_back(LinkTo(group));
    if (!links.empty()) page += fmt::format("- The {} options\n", ListWords(links, "and"));
    groups.merge(items);
  }
  for (const auto& [group, text] : groups) page += fmt::format("\n## {}\n\n{}", group, text);
  return page;
}

}  // namespace tiletune::cli
