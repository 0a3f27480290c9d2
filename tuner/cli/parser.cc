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

// An unset variable in a script would otherwise pass for an option that was left out. A description
// may be empty, and so may a config that leaves every knob to its default.
void RefuseEmptyValues(const CLI::App& app) {
  for (const CLI::Option* option : app.get_options()) {
    const std::string name = option->get_name();
    if (name.starts_with("--describe") || name == "--config") continue;
    if (std::ranges::count(option->results(), "") > 0)
      throw InputError("{} is given an empty value; give it one, or leave it out", name);
  }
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
  CLI::App root{"Finds the fastest correct matrix multiply kernel for a shape and a device.",
                "tiletune"};
  // Null if the words name none.
  const Command* command = nullptr;
  CLI::App* app = &root;
  CLI::Option* last = nullptr;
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

bool Parser::Parse() {
  State& s = *state_;
  const CLI::Option* const json = s.app->add_flag("--json")->description("Print one JSON object");
  try {
    s.root.parse(std::vector(s.words.rbegin(), s.words.rend()));
  } catch (const CLI::Success& answer) {
    s.root.exit(answer);
    throw Answered();
  } catch (const CLI::ParseError& error) {
    throw InputError("{}; see tiletune {} --help", Reword(error.what()), s.command->name);
  }
  RefuseEmptyValues(*s.app);
  return json->as<bool>();
}

Parser& Parser::Option(const std::string& name, const std::string& type, const std::string& help,
                       const Set& set) {
  state_->last = state_->app->add_option_function<std::string>(name, set, help)->type_name(type);
  return *this;
}

Parser& Parser::Repeated(const std::string& name, const std::string& type, const std::string& help,
                         const Set& add) {
  const auto add_all = [add](const std::vector<std::string>& texts) {
    std::ranges::for_each(texts, add);
  };
  state_->last = state_->app->add_option_function<std::vector<std::string>>(name, add_all, help)
                     ->type_name(type);
  if (name.starts_with('-')) state_->last->allow_extra_args(false);
  return *this;
}

Parser& Parser::InOrder(const std::string& name, const std::vector<std::string>& types,
                        const std::string& help,
                        const std::function<void(const std::vector<std::string>&)>& add) {
  state_->app->add_option_function<std::vector<std::string>>(name, add, help)
      ->type_name(Join(types, " "))
      ->expected(1)
      ->type_size(static_cast<int>(types.size()))
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->allow_extra_args(false)
      ->trigger_on_parse();
  return *this;
}

Parser& Parser::Flag(const std::string& name, bool& field, const std::string& help) {
  state_->app->add_flag(name, field, help);
  return *this;
}

Parser& Parser::List(const std::string& name, std::vector<std::string>& field,
                     const std::string& type, const std::string& help) {
  return Repeated(name, type, help, [&field](const std::string& text) { field.push_back(text); });
}

Parser& Parser::Choice(const std::string& name, std::string& field,
                       const std::vector<std::string>& choices, const std::string& help) {
  return Option(name, Join(choices, "|"), help, [=, &field](const std::string& text) {
    if (std::ranges::count(choices, field = Normalize(text)) == 0)
      throw InputError("cannot use {} {}; use {}", name, text, ListWords(choices, "or"));
  });
}

Parser& Parser::Required() {
  state_->last->required();
  return *this;
}

}  // namespace tiletune::cli
