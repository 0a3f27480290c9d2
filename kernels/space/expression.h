// The expressions in which users write constraints and workgroup counts: "TILE * UNROLL <= 64".
// Arithmetic is C's, as the names are macros in C. Comparisons chain, and bind less tightly than &
// and |, as in Python, whose `and`, `or`, `not` and `//` also serve.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>

namespace tiletune {

// The first is no value, as of a division by 0, an overflow or a sum of words.
using MacroValue = std::variant<std::monostate, int64_t, double, std::string>;

// A word, unless it is a number.
MacroValue ParseMacroValue(const std::string& text);

class Expression {
 public:
  // By index among the names.
  using Lookup = std::function<MacroValue(size_t)>;
  using Function = std::function<MacroValue(const Lookup&)>;

  // Throws InputError, saying what was expected.
  Expression(std::string_view text, std::span<const std::string> names);

  // What has no value does not hold.
  bool Holds(const Lookup& lookup) const;
  // Empty unless it is a whole number.
  std::optional<int64_t> Integer(const Lookup& lookup) const;

 private:
  Function function_;
};

}  // namespace tiletune
