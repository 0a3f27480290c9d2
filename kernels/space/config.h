// A choice of value for some or all of a space's knobs: "tile_m=8x6,pack=yes".
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tiletune {

// A split's inner factors, outermost first. A plain number is one factor.
using Factors = std::vector<int64_t>;
using Value = std::variant<Factors, std::string>;

struct Setting {
  std::string knob;
  Value value;

  bool operator==(const Setting&) const = default;
};

using Config = std::vector<Setting>;

// Null if the knob is not set.
const Value* Find(const Config& config, std::string_view knob);

// What is not made of factors is a word, even 0 or 0.5. Case is kept. These throw InputError.
Value ParseValue(std::string_view text, std::string_view knob);
Config ParseConfig(std::string_view text);
[[noreturn]] void RefuseFactors(std::string_view text, std::string_view knob);

std::string Spell(const Value& value);
std::string Spell(const Config& config);

// 0 for equal values, 1 for a factor that is doubled. Factors pair up from the innermost.
double Distance(const Value& a, const Value& b);

}  // namespace tiletune
