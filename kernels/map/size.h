// A whole number that may hang on symbols, whose values only a run gives: "384 * seq", or
// "(h + 1) // 2". It is kept as a polynomial, so sizes that are worked out in different orders are
// still equal. One with no symbol is a plain integer.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "common/arithmetic.h"
#include "common/error.h"
#include "common/hash.h"
#include "common/tensor.h"

namespace tiletune {

struct Symbol {
  // Its place among the program's.
  int id = 0;
  std::string name;
  // Both are included, and neither is negative.
  int64_t low = 0;
  int64_t high = 0;
  // The value that costs are estimated for.
  int64_t usual = 0;
};

using SymbolValues = std::function<int64_t(const Symbol&)>;

// What is thrown where a size had to be known when compiling.
class NotFixed : public InputError {
  using InputError::InputError;
};

class Size {
 public:
  // What a polynomial cannot take apart.
  struct Atom;
  struct Monomial {
    int64_t factor;
    std::vector<std::shared_ptr<const Atom>> atoms;
  };

  Size() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): an integer is a size.
  Size(std::integral auto value) : constant_(static_cast<int64_t>(value)) {}
  explicit Size(const Symbol& symbol);
  Size(int64_t constant, std::vector<Monomial> monomials);

  int64_t constant() const { return constant_; }
  // The highest degree first.
  std::span<const Monomial> monomials() const;

  bool is_fixed() const { return monomials_ == nullptr; }
  // Throws NotFixed unless it is.
  int64_t fixed() const;

  // It is never outside these, though it need not reach them.
  int64_t low() const;
  int64_t high() const;

  int64_t At(const SymbolValues& values) const;
  int64_t usual() const;

  // By id.
  std::map<int, Symbol> Symbols() const;

  // Whether they are written alike. Those that are not may still be equal in some runs.
  bool operator==(const Size& other) const;

 private:
  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Monomial>> monomials_;
};

struct Size::Atom {
  enum class Kind : uint8_t { kSymbol, kQuotient, kMin, kMax };

  Kind kind;
  Symbol symbol;
  Size a;
  Size b;

  // These follow from the rest.
  int64_t low = 0;
  int64_t high = 0;
  int depth = 0;
  Digest digest;
};

// These throw InputError if a factor overflows.
Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator*(const Size& a, const Size& b);
inline Size operator-(const Size& x) { return x * -1; }
inline Size& operator+=(Size& a, const Size& b) { return a = a + b; }
inline Size& operator-=(Size& a, const Size& b) { return a = a - b; }
inline Size& operator*=(Size& a, const Size& b) { return a = a * b; }

// A divisor is positive. In a run where it is not, the result means nothing.
Size FloorDiv(const Size& a, const Size& b);
inline Size CeilDiv(const Size& a, const Size& b) { return FloorDiv(a + b - 1, b); }
inline Size RoundUp(const Size& a, const Size& multiple) { return CeilDiv(a, multiple) * multiple; }
// Rounded towards 0, as in C++.
Size operator/(const Size& a, const Size& b);
Size operator%(const Size& a, const Size& b);

// How many times `a` is written to hold `b`: 2n for 8n + m and 4.
Size WholeTimes(const Size& a, const Size& b);
// The same, if nothing is left over.
std::optional<Size> ExactQuotient(const Size& a, const Size& b);
// What divides it, or both, in every run.
int64_t ContentOf(const Size& size);
Size CommonFactor(const Size& a, const Size& b);

Size Min(const Size& a, const Size& b);
Size Max(const Size& a, const Size& b);
inline Size Clamp(const Size& x, const Size& low, const Size& high) {
  return Min(Max(x, low), high);
}
// 1 where `a` is below `b`, and else 0.
inline Size IsBelow(const Size& a, const Size& b) { return Clamp(b - a, 0, 1); }

// Whether that can be shown for every run.
bool IsAtMost(const Size& a, const Size& b);

// These throw NotFixed if the answer may differ from run to run.
bool operator<=(const Size& a, const Size& b);
inline bool operator>=(const Size& a, const Size& b) { return b <= a; }
inline bool operator<(const Size& a, const Size& b) { return !(b <= a); }
inline bool operator>(const Size& a, const Size& b) { return !(a <= b); }

// A shape, any of whose extents may hang on symbols.
struct Sizes : std::vector<Size> {
  using vector::vector;
  // NOLINTNEXTLINE(google-explicit-constructor): integers are sizes.
  Sizes(const Shape& shape) : vector(shape.begin(), shape.end()) {}

  bool is_fixed() const;
  Shape fixed() const;
  Shape high() const;
  Shape At(const SymbolValues& values) const;
};

Size ElementCount(const std::vector<Size>& shape);

// At the usual values and at least 1, for an estimate of a cost.
double Roughly(const Size& size);

std::string Print(const Size& size);

// As words, for a digest or for another process. A fixed size is its own one word.
void Encode(const Size& size, std::vector<int64_t>& words);
Size DecodeSize(std::span<const int64_t>& words);

}  // namespace tiletune

template <>
struct fmt::formatter<tiletune::Size> : formatter<std::string> {
  // NOLINTNEXTLINE(readability-identifier-naming): fmt's name.
  auto format(const tiletune::Size& size, format_context& context) const {
    return formatter<std::string>::format(Print(size), context);
  }
};
