#include "kernels/space/expression.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <vector>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

using Function = Expression::Function;
using Lookup = Expression::Lookup;

constexpr int kMaxNesting = 100;

std::optional<double> AsNumber(const MacroValue& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  const auto* real = std::get_if<double>(&value);
  return real == nullptr ? std::nullopt : std::optional(*real);
}

bool IsTrue(const MacroValue& value) { return AsNumber(value).value_or(0) != 0; }
MacroValue Truth(bool holds) { return int64_t{holds ? 1 : 0}; }

MacroValue ApplyToIntegers(std::string_view op, int64_t a, int64_t b) {
  int64_t result = 0;
  const auto unless = [&](bool overflows) { return overflows ? MacroValue() : result; };
  if (op == "+") return unless(__builtin_add_overflow(a, b, &result));
  if (op == "-") return unless(__builtin_sub_overflow(a, b, &result));
  if (op == "*") return unless(__builtin_mul_overflow(a, b, &result));
  if (op == "&") return a & b;
  if (op == "|") return a | b;
  if (op == "min") return std::min(a, b);
  if (op == "max") return std::max(a, b);
  if (op == "<<" || op == ">>") {
    if (b < 0 || b > 62) return {};
    return op == ">>" ? a >> b : ApplyToIntegers("*", a, int64_t{1} << b);
  }
  if (b == 0 || (a == INT64_MIN && b == -1)) return {};
  if (op == "%") return a % b;
  if (op == "/" || a % b == 0) return a / b;
  const int64_t floor = a / b - ((a < 0) != (b < 0) ? 1 : 0);
  return op == "//" ? floor : floor + 1;
}

MacroValue ApplyToReals(std::string_view op, double a, double b) {
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "min") return std::min(a, b);
  if (op == "max") return std::max(a, b);
  return op == "/" && b != 0 ? a / b : MacroValue();
}

MacroValue Apply(std::string_view op, const MacroValue& a, const MacroValue& b) {
  if (std::holds_alternative<int64_t>(a) && std::holds_alternative<int64_t>(b))
    return ApplyToIntegers(op, std::get<int64_t>(a), std::get<int64_t>(b));
  return AsNumber(a) && AsNumber(b) ? ApplyToReals(op, *AsNumber(a), *AsNumber(b)) : MacroValue();
}

MacroValue Compare(std::string_view op, const MacroValue& a, const MacroValue& b) {
  if (a.index() == 0 || b.index() == 0) return {};
  const std::optional<double> x = AsNumber(a);
  const std::optional<double> y = AsNumber(b);
  if (op == "==" || op == "!=") return Truth((x && y ? x == y : a == b) == (op == "=="));
  if (!x || !y) return {};
  return Truth(x == y ? op.ends_with('=') : (x < y) == op.starts_with('<'));
}

// The operands of one level of precedence, each with the operator before it. A list, so that a long
// sum is not a deep recursion.
using Chain = std::vector<std::pair<std::string_view, Function>>;

MacroValue Fold(const Chain& chain, const Lookup& lookup) {
  MacroValue value = chain.front().second(lookup);
  for (const auto& [op, operand] : std::span(chain).subspan(1))
    value = Apply(op, value, operand(lookup));
  return value;
}

MacroValue CompareEach(const Chain& chain, const Lookup& lookup) {
  MacroValue left = chain.front().second(lookup);
  for (const auto& [op, operand] : std::span(chain).subspan(1)) {
    MacroValue right = operand(lookup);
    if (MacroValue outcome = Compare(op, left, right); !IsTrue(outcome)) return outcome;
    left = std::move(right);
  }
  return Truth(true);
}

// `or` stops at what is true, and `and` at what is not.
template <bool kStop>
MacroValue ShortCircuit(const Chain& chain, const Lookup& lookup) {
  for (const auto& [op, operand] : chain) {
    const MacroValue value = operand(lookup);
    if (!AsNumber(value)) return {};
    if (IsTrue(value) == kStop) return Truth(kStop);
  }
  return Truth(!kStop);
}

// Conditions and their values by turns, and last the value for when none holds.
MacroValue Choose(const Chain& chain, const Lookup& lookup) {
  for (size_t i = 0; i + 1 < chain.size(); i += 2) {
    const MacroValue condition = chain[i].second(lookup);
    if (!AsNumber(condition)) return {};
    if (IsTrue(condition)) return chain[i + 1].second(lookup);
  }
  return chain.back().second(lookup);
}

using Combine = MacroValue (*)(const Chain&, const Lookup&);

Function Joined(Chain chain, Combine combine) {
  if (chain.size() == 1) return std::move(chain.front().second);
  return
      [chain = std::move(chain), combine](const Lookup& lookup) { return combine(chain, lookup); };
}

struct Precedence {
  std::array<std::string_view, 6> operators;
  Combine combine;
};

// The loosest first.
constexpr auto kPrecedences = std::to_array<Precedence>({
    {{"||", "or"}, ShortCircuit<true>},
    {{"&&", "and"}, ShortCircuit<false>},
    {{"==", "!=", "<", "<=", ">", ">="}, CompareEach},
    {{"|"}, Fold},
    {{"&"}, Fold},
    {{"<<", ">>"}, Fold},
    {{"+", "-"}, Fold},
    {{"*", "/", "//", "%"}, Fold},
});
constexpr size_t kComparisons = 2;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsInName(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

size_t TokenLength(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == '\'' || text[0] == '"')
    return std::min(text.find(text[0], 1), text.size() - 1) + 1;
  size_t length = 0;
  const bool is_number = IsDigit(text[0]);
  const auto is_in_number = [&](size_t at) {
    return text[at] == '.' || (text[at] == '-' && text[at - 1] == 'e');
  };
  while (length < text.size() && (IsInName(text[length]) || (is_number && is_in_number(length))))
    ++length;
  if (length > 0) return length;
  for (const char* pair : {"||", "&&", "==", "!=", "<=", ">=", "<<", ">>", "//"}) {
    if (text.starts_with(pair)) return 2;
  }
  return 1;
}

class ExpressionParser {
 public:
  ExpressionParser(std::string_view text, std::span<const std::string> names)
      : rest_(Trim(text)), names_(names) {}

  Function Whole() {
    Function function = Conditional();
    if (!rest_.empty()) Fail("an operator, or the end");
    return function;
  }

 private:
  std::string_view Peek() const { return rest_.substr(0, TokenLength(rest_)); }

  bool Take(std::string_view token) {
    if (token.empty() || Peek() != token) return false;
    rest_ = Trim(rest_.substr(token.size()));
    return true;
  }

  void Expect(std::string_view token) {
    if (!Take(token)) Fail(fmt::format("'{}'", token));
  }

  [[noreturn]] void Fail(std::string_view expected) const {
    throw InputError(
        "expected {} {}", expected,
        rest_.empty() ? "at the end" : fmt::format("at '{}'", Abridge(std::string(rest_), 40)));
  }

  template <typename Parse>
  Function Nested(Parse parse) {
    if (++nesting_ > kMaxNesting) Fail(fmt::format("at most {} levels of nesting", kMaxNesting));
    Function function = parse();
    --nesting_;
    return function;
  }

  Function Inner() {
    return Nested([&] { return Conditional(); });
  }

  Function Conditional() {
    Chain chain;
    for (chain.emplace_back("", Binary(0)); Take("?"); chain.emplace_back("", Binary(0))) {
      chain.emplace_back("", Inner());
      Expect(":");
    }
    return Joined(std::move(chain), Choose);
  }

  Function Binary(size_t level) {
    if (level == kPrecedences.size()) return Unary();
    if (level == kComparisons && Take("not")) return Negated(Nested([&] { return Binary(level); }));
    const auto& [operators, combine] = kPrecedences[level];
    Chain chain;
    for (std::string_view op;;) {
      chain.emplace_back(op, Binary(level + 1));
      const auto* const next =
          std::ranges::find_if(operators, [&](std::string_view token) { return Take(token); });
      if (next == operators.end()) return Joined(std::move(chain), combine);
      op = *next;
    }
  }

  static Function Negated(Function operand) {
    return [operand = std::move(operand)](const Lookup& lookup) {
      const MacroValue value = operand(lookup);
      return AsNumber(value) ? Truth(!IsTrue(value)) : MacroValue();
    };
  }

  static Function Literal(MacroValue value) {
    return [value = std::move(value)](const Lookup& /*lookup*/) { return value; };
  }

  Function Unary() {
    const auto operand = [&] { return Nested([&] { return Unary(); }); };
    if (Take("!")) return Negated(operand());
    if (!Take("-")) return Primary();
    Chain difference = {{"", Literal(int64_t{0})}};
    difference.emplace_back("-", operand());
    return Joined(std::move(difference), Fold);
  }

  Function Call(std::string_view name) {
    Chain arguments;
    do arguments.emplace_back(name, Inner());
    while (Take(","));
    if (arguments.size() < 2) Fail("',' and another argument");
    Expect(")");
    return Joined(std::move(arguments), Fold);
  }

  Function Primary() {
    if (Take("(")) {
      Function inner = Inner();
      Expect(")");
      return inner;
    }
    const std::string token(Peek());
    if (const auto name = std::ranges::find(names_, token); name != names_.end()) {
      Take(token);
      return [index = name - names_.begin()](const Lookup& lookup) { return lookup(index); };
    }
    for (const std::string_view name : {"min", "max", "ceil_div"}) {
      if (!Take(name)) continue;
      Expect("(");
      return Call(name);
    }
    const bool is_word =
        token.size() >= 2 && token[0] == token.back() && (token[0] == '\'' || token[0] == '"');
    const MacroValue value = ParseMacroValue(is_word ? token.substr(1, token.size() - 2) : token);
    if (!is_word && !AsNumber(value)) {
      Fail(fmt::format("a number, a word in quotes, min, max, ceil_div or a name ({})",
                       names_.empty() ? "there is none" : Abridge(Join(names_, ", "), 200)));
    }
    Take(token);
    return Literal(value);
  }

  std::string_view rest_;
  std::span<const std::string> names_;
  int nesting_ = 0;
};

}  // namespace

MacroValue ParseMacroValue(const std::string& text) {
  const std::optional<int64_t> whole =
      Lowercase(text).starts_with("0x") ? ParseInteger(text.substr(2), 16) : ParseInteger(text);
  if (whole) return *whole;
  // Not "inf" or "nan", which are words.
  const std::optional<double> real =
      std::ranges::any_of(text, IsDigit) ? ParseReal(text) : std::nullopt;
  return real ? MacroValue(*real) : text;
}

Expression::Expression(std::string_view text, std::span<const std::string> names)
    : function_(ExpressionParser(text, names).Whole()) {}

bool Expression::Holds(const Lookup& lookup) const { return IsTrue(function_(lookup)); }

std::optional<int64_t> Expression::Integer(const Lookup& lookup) const {
  const MacroValue value = function_(lookup);
  if (const auto* whole = std::get_if<int64_t>(&value)) return *whole;
  const double real = AsNumber(value).value_or(NAN);
  if (std::abs(real) < 0x1p62 && real == std::trunc(real)) return static_cast<int64_t>(real);
  return std::nullopt;
}

}  // namespace tiletune
