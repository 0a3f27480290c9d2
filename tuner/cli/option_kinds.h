// The kinds of value that options take. Each throws InputError, saying how to write one.
#pragma once

#include <CLI/CLI.hpp>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {

double ParseDuration(const std::string& option, const std::string& text, bool may_be_zero);
double ParsePercentage(const std::string& option, const std::string& text);
int64_t ParseSize(const std::string& option, const std::string& text);

template <typename Field>
void AddDuration(CLI::App& app, const std::string& name, Field& field, bool may_be_zero,
                 const std::string& help, const std::string& example = "30s") {
  const auto set = [=, &field](const std::string& text) {
    field = ParseDuration(name, text, may_be_zero);
  };
  app.add_option_function<std::string>(name, set, help)->type_name(example);
}

// CLI11's own reading would take 010 for eight.
template <typename Field>
void AddNumber(CLI::App& app, const std::string& name, Field& field, int64_t least, int64_t most,
               const std::string& help) {
  const auto set = [=, &field](const std::string& text) {
    const int64_t number = ParseInteger(Trim(text)).value_or(least - 1);
    if (number < least || number > most) {
      throw InputError("cannot use {} {}; give a whole number from {} to {}", name, text, least,
                       most);
    }
    field = number;
  };
  app.add_option_function<std::string>(name, set, help)->type_name("N");
}

void AddList(CLI::App& app, const std::string& name, std::vector<std::string>& field,
             const std::string& type, const std::string& help);

void AddChoice(CLI::App& app, const std::string& name, std::string& field,
               const std::vector<std::string>& choices, const std::string& help);

}  // namespace tiletune
