// The command line. Only the command that is named declares its options.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tuner/options/option_list.h"

namespace tiletune::cli {

class Parser;

struct Command {
  // Such as "db check", which comes after the group "db".
  std::string name;
  std::string summary;
  std::string example;
  // Declares its options, parses, calls and prints. It returns the exit status. Null for a group.
  int (*run)(Parser&) = nullptr;
};

// Thrown when --help or --version has been answered.
struct Answered {};

// Everything here throws InputError, saying how to write a value.
class Parser {
 public:
  Parser(std::span<const Command> commands, std::vector<std::string> words);
  ~Parser();

  // Of the command that the first words name.
  int Run();

  // Adds --json, which every command has, and returns whether it is given.
  bool Parse(const opt::OptionList& list);

  // Without running it. They are only to be read, as their fields are gone.
  static std::vector<opt::Option> OptionsOf(const Command& command);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tiletune::cli
