#include "tuner/cli/parser.h"

#include <CLI/CLI.hpp>
#include <regex>

#include "common/error.h"
#include "common/text.h"

namespace tiletune::cli {
namespace {

// "db" for "db check", and "" for "tune".
std::string GroupOf(const Command& command) {
  const size_t space = command.name.find(' ');
  return space == std::string::npos ? "" : command.name.substr(0, space);
}

std::string LastWord(const Command& command) { return Split(command.name, ' ').back(); }

[[noreturn]] void AskForCommand(std::span<const Command> commands, const std::string& group,
                                const std::string& given) {
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (GroupOf(command) == group) names.push_back(command.name);
    if (group.empty() && !given.empty() && LastWord(command) == given)
      throw InputError("'{}' is not a command; use tiletune {}", given, command.name);
  }
  throw InputError(
      "{}; use one of {}, or --help",
      !given.empty() ? fmt::format("'{}' is not a command", given) : "no command is given",
      Join(names, ", "));
}

CLI::Option* AddOption(CLI::App& app, const opt::Option& option) {
  using Kind = opt::Option::Kind;
  const auto& [kind, names, types, help, set, group, is_required] = option;
  switch (kind) {
    case Kind::kFlag: return app.add_flag_callback(names, [&option] { option.set({}); }, help);
    case Kind::kSingle:
      return app.add_option_function<std::string>(
          names, [&option](const std::string& text) { option.set({text}); }, help);
    case Kind::kRepeated:
      return app.add_option_function<opt::Words>(names, set, help)
          ->allow_extra_args(!names.starts_with('-'));
    case Kind::kInOrder:
      return app.add_option_function<opt::Words>(names, set, help)
          ->expected(1)
          ->type_size(static_cast<int>(types.size()))
          ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
          ->allow_extra_args(false)
          ->trigger_on_parse();
  }
  ReportBug("unknown kind of option");
}

// CLI11 says "--rename: 2 required NAME NEW missing".
std::string Reword(const std::string& complaint) {
  return std::regex_replace(complaint, std::regex(R"(^(\S+): \d+ required (.+) missing$)"),
                            "$1 must be followed by $2");
}

}  // namespace

struct Parser::State {
  std::span<const Command> commands;
  std::vector<std::string> words;
  CLI::App root{"Tunes kernels for a device, and compiles ONNX models with them.", "tiletune"};
  // Null if the words name none.
  const Command* command = nullptr;
  CLI::App* app = &root;
  // Set when a command is only asked what its options are.
  std::vector<opt::Option>* listed = nullptr;
};

Parser::Parser(std::span<const Command> commands, std::vector<std::string> words)
    : state_(new State{commands, std::move(words)}) {
  State& s = *state_;
  // "help tune" stands for "tune --help".
  if (!s.words.empty() && s.words.front() == "help") {
    s.words.erase(s.words.begin());
    s.words.emplace_back("--help");
  }
  s.root.set_version_flag("--version", "tiletune " TILETUNE_VERSION);
  s.root.require_subcommand(0, 1);
  s.root.footer("Example: tiletune tune dense:m=128,n=768,k=768");
  std::map<std::string, CLI::App*> apps = {{"", &s.root}};
  for (const Command& command : commands) {
    CLI::App* const app = apps[command.name] =
        apps.at(GroupOf(command))->add_subcommand(LastWord(command), command.summary);
    app->set_version_flag("--version", "tiletune " TILETUNE_VERSION);
    app->footer("Example: tiletune " + command.example);
    const std::vector<std::string> name = Split(command.name, ' ');
    if (std::ranges::mismatch(name, s.words).in1 == name.end())
      std::tie(s.command, s.app) = std::pair(&command, app);
  }
}

Parser::~Parser() = default;

int Parser::Run() try {
  State& s = *state_;
  if (s.command != nullptr && s.command->run != nullptr) return s.command->run(*this);
  try {
    s.root.parse(std::vector(s.words.rbegin(), s.words.rend()));
  } catch (const CLI::Success& answer) {
    return s.root.exit(answer);
  } catch (const CLI::ParseError&) {
    // What follows says more.
  }
  s.words.resize(2);
  AskForCommand(s.commands, s.command != nullptr ? s.command->name : "",
                s.words[s.command != nullptr ? 1 : 0]);
} catch (const Answered&) {
  return 0;
}

bool Parser::Parse(const opt::OptionList& list) {
  State& s = *state_;
  if (s.listed != nullptr) {
    *s.listed = list.options();
    throw Answered();
  }
  for (const opt::Option& option : list.options()) {
    CLI::Option* const added = AddOption(*s.app, option)->required(option.is_required);
    added->type_name(Join(option.types, " "));
    if (!option.group.empty()) added->group(option.group);
  }
  const CLI::Option* const json = s.app->add_flag("--json")->description("Print one JSON object");
  try {
    s.root.parse(std::vector(s.words.rbegin(), s.words.rend()));
  } catch (const CLI::Success& answer) {
    s.root.exit(answer);
    throw Answered();
  } catch (const CLI::ParseError& error) {
    throw InputError("{}; see tiletune {} --help", Reword(error.what()), s.command->name);
  }
  return json->as<bool>();
}

std::vector<opt::Option> Parser::OptionsOf(const Command& command) {
  std::vector<opt::Option> options;
  Parser parser({}, {});
  parser.state_->command = &command;
  parser.state_->listed = &options;
  parser.Run();
  return options;
}

}  // namespace tiletune::cli
