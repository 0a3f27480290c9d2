#include "tuner/cli/option_kinds.h"

#include <cmath>
#include <map>

namespace tiletune {
namespace {

// A number and one of the units, or -1.
double ParseQuantity(const std::string& text, const std::map<std::string, double>& units) {
  const std::string normal = Normalize(text);
  const size_t digits = normal.find_last_of("0123456789.") + 1;
  const double number = ParseReal(normal.substr(0, digits)).value_or(-1);
  const auto unit = units.find(normal.substr(digits));
  return number < 0 || unit == units.end() ? -1 : number * unit->second;
}

}  // namespace

double ParseDuration(const std::string& option, const std::string& text, bool may_be_zero) {
  const double seconds = ParseQuantity(text, {{"", 1},
                                              {"us", 1e-6},
                                              {"µs", 1e-6},
                                              {"ms", 1e-3},
                                              {"s", 1},
                                              {"m", 60},
                                              {"min", 60},
                                              {"h", 3600}});
  if (seconds > 0 || (seconds == 0 && may_be_zero)) return seconds;
  throw InputError("cannot read {} {}; write a length such as 100us, 500ms, 30s, 5m or 1h", option,
                   text);
}

int64_t ParseSize(const std::string& option, const std::string& text) {
  std::map<std::string, double> units = {{"", 1}, {"b", 1}};
  for (int power = 1; const std::string prefix : {"k", "m", "g"}) {
    units[prefix] = units[prefix + "ib"] = std::pow(1024, power);
    units[prefix + "b"] = std::pow(1000, power++);
  }
  const double bytes = ParseQuantity(text, units);
  if (bytes >= 0 && bytes < 0x1p62) return static_cast<int64_t>(bytes);
  throw InputError("cannot read {} {}; write a size such as 512KiB or 4MiB", option, text);
}

// The sign is required, as 0.5 might be meant either way.
double ParsePercentage(const std::string& option, const std::string& text) {
  const std::string normal = Normalize(text);
  const double number =
      normal.ends_with('%') ? ParseReal(normal.substr(0, normal.size() - 1)).value_or(-1) : -1;
  if (number < 0) throw InputError("cannot read {} {}; write a share such as 5%", option, text);
  return number / 100;
}

void AddList(CLI::App& app, const std::string& name, std::vector<std::string>& field,
             const std::string& type, const std::string& help) {
  app.add_option(name, field, help)->type_name(type)->allow_extra_args(false);
}

void AddChoice(CLI::App& app, const std::string& name, std::string& field,
               const std::vector<std::string>& choices, const std::string& help) {
  const auto set = [=, &field](const std::string& text) {
    field = Normalize(text);
    if (std::ranges::count(choices, field) == 0) {
      throw InputError("cannot use {} {}; use {}", name, text, Join(choices, " or "));
    }
  };
  app.add_option_function<std::string>(name, set, help)->type_name(Join(choices, "|"));
}

}  // namespace tiletune
