// The command line. Only the command that is named declares its options.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tuner/cli/quantities.h"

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

// The fields must outlive it. Everything here throws InputError, saying how to write a value.
class Parser {
 public:
  using Set = std::function<void(const std::string&)>;

  Parser(std::span<const Command> commands, std::vector<std::string> words);
  ~Parser();

  // Of the command that the first words name.
  int Run();

  // A name with no dashes is for an argument that has only its place.
  Parser& Option(const std::string& name, const std::string& type, const std::string& help,
                 const Set& set);
  Parser& Repeated(const std::string& name, const std::string& type, const std::string& help,
                   const Set& add);

  // It takes a value for each type, and calls `add` at once, so that the order among options is
  // kept.
  Parser& InOrder(const std::string& name, const std::vector<std::string>& types,
                  const std::string& help,
                  const std::function<void(const std::vector<std::string>&)>& add);

  Parser& Flag(const std::string& name, bool& field, const std::string& help);
  Parser& List(const std::string& name, std::vector<std::string>& field, const std::string& type,
               const std::string& help);
  Parser& Choice(const std::string& name, std::string& field,
                 const std::vector<std::string>& choices, const std::string& help);

  template <typename Field>
  Parser& Text(const std::string& name, Field& field, const std::string& type,
               const std::string& help) {
    return Option(name, type, help, [&field](const std::string& text) { field = text; });
  }

  template <typename Field>
  Parser& Number(const std::string& name, Field& field, int64_t min, int64_t max,
                 const std::string& help) {
    return Option(name, "N", help, [=, &field](const std::string& text) {
      field = ParseNumber(name, text, min, max);
    });
  }

  // `parse` is one of those in quantities.h.
  template <typename Field, typename Parse>
  Parser& Quantity(const std::string& name, Field& field, Parse parse, const std::string& example,
                   const std::string& help) {
    return Option(name, example, help,
                  [=, &field](const std::string& text) { field = parse(name, text); });
  }

  // Of the last that was declared.
  Parser& Required();

  // Adds --json, which every command has, and returns whether it is given.
  bool Parse();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tiletune::cli
