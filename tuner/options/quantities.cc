#include "tuner/options/quantities.h"

#include <cmath>
#include <map>

#include "common/error.h"
#include "common/text.h"

namespace tiletune::opt {
namespace {

// A number and one of the units, or -1.
double ParseQuantity(const std::string& text, const std::map<std::string, double>& units) {
  const std::string normal = Normalize(text);
  const size_t digits = normal.find_last_of("0123456789.") + 1;
  const double number = ParseReal(normal.substr(0, digits)).value_or(-1);
  const auto unit = units.find(normal.substr(digits));
  return number < 0 || unit == units.end() ? -1 : number * unit->second;
}

double ParseSeconds(const std::string& option, const std::string& text, bool may_be_zero) {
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

}  // namespace

// CLI11's own reading would take 010 for eight.
int64_t ParseNumber(const std::string& option, const std::string& text, int64_t min, int64_t max) {
  const int64_t number = ParseInteger(Trim(text)).value_or(min - 1);
  if (number >= min && number <= max) return number;
  throw InputError("cannot use {} {}; give a whole number from {} to {}", option, text, min, max);
}

double ParseDuration(const std::string& option, const std::string& text) {
  return ParseSeconds(option, text, false);
}
double ParseWait(const std::string& option, const std::string& text) {
  return ParseSeconds(option, text, true);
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

}  // namespace tiletune::opt
