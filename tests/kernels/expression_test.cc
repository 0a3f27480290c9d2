#include "kernels/space/expression.h"

#include <map>

#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/errors.h"

namespace tiletune {
namespace {

const std::vector<std::string> kMacroNames = {"A", "B", "MODE", "HALF"};

std::optional<int64_t> ValueOfExpression(const std::string& text) {
  const std::vector<MacroValue> values = {int64_t{7}, int64_t{2}, "fast", 0.5};
  return Expression(text, kMacroNames).Integer([&](size_t index) { return values.at(index); });
}

TEST_CASE("an expression has C's arithmetic, and Python's comparisons and words") {
  const std::map<std::string, int64_t> values = {
      {"1 + A * B", 15},
      {"A - B - 1", 4},
      {"A / B", 3},
      {"-A / B", -3},
      {"-A // B", -4},
      {"A % B", 1},
      {"0x1F / B & 0xe", 14},
      {"ceil_div(A, B)", 4},
      {"ceil_div(8, B)", 4},
      {"min(A, B, 3) + max(A, B)", 9},
      {"1 << B + 1", 8},
      {"A >> 1 | 8", 11},
      {"A & B == 2", 1},
      {"1 < B < A", 1},
      {"9 > A > 8", 0},
      {"A >= 7 && B <= 2 and A != B", 1},
      {"not A == 7 or !B", 0},
      {"MODE == 'fast' ? A : B", 7},
      {"MODE == \"slow\" ? 1 : MODE != 3 ? 2 : 3", 2},
      {"8 * HALF", 4},
      {"HALF > 1e-1", 1},
      {"B == 2 or 1 / 0", 1},
  };
  for (const auto& [text, value] : values) {
    CAPTURE(text);
    CHECK(ValueOfExpression(text) == value);
  }
}

TEST_CASE("an expression has no value after a division by 0, an overflow or a sum of words") {
  for (const std::string text : {"A / (B - 2)", "A % 0 == 0", "not A / 0", "(1 << 62) * A > 0",
                                 "1 << 64", "MODE + 1", "MODE < 1", "A * HALF"}) {
    CAPTURE(text);
    CHECK_FALSE(ValueOfExpression(text).has_value());
  }
}

TEST_CASE("a malformed expression says what was expected, and where") {
  const auto complaint = [](const std::string& text) {
    return Complaint([&] { ValueOfExpression(text); });
  };
  CHECK_THAT(complaint("A * C"), Says("a name (A, B, MODE, HALF) at 'C'"));
  CHECK_THAT(complaint("(A + 1"), Says("expected ')' at the end"));
  CHECK_THAT(complaint("A = 1"), Says("an operator, or the end at '= 1'"));
  CHECK_THAT(complaint("min(A)"), Says("another argument"));
  CHECK_THAT(complaint("MODE == 'fast"), Says("a word in quotes"));
  CHECK_THAT(complaint(std::string(100'000, '(')), Says("levels of nesting"));
  CHECK(ValueOfExpression(Join(std::vector<std::string>(100'000, "B"), "+")) == 200'000);
}

}  // namespace
}  // namespace tiletune
