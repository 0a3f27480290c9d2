// A formula for one element of a tensor, in terms of its position. All that a model does besides
// multiplying matrices is written this way, so that fusing two operators is only substitution.
//
// A term is an index (index.h makes those) or a value (formula.h). Both are simplified as they are
// made, and terms that are written alike are equal.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "common/hash.h"
#include "kernels/map/number.h"
#include "kernels/map/size.h"

namespace tiletune {

// A tensor's own axes are numbered from 0, and those that reductions run over from here.
inline constexpr int kMaxRank = 16;
inline constexpr int kMaxAxes = 64;

using AxisSet = uint64_t;
constexpr AxisSet Only(int axis) { return AxisSet{1} << axis; }
inline constexpr AxisSet kOwnAxes = Only(kMaxRank) - 1;

// clang-format off
// Indices.
struct Position { int axis; };
// The constant, plus each argument times its factor.
struct Linear { Size constant; Sizes factors; };
// Rounded down.
struct Quotient { Size divisor; };
// An integer value as an index, counted from the end if negative. The status is for one that is out
// of range: a check ends the run with it. Any other comes after a check, and a kernel only clamps it.
struct Lookup { Size extent; int status; bool is_check = false; };

// Values.
struct Literal { Number number; };
// The arguments are an index for each axis.
struct Read { int tensor; Sizes shape; };
// The second argument if the first is in [0, extent), else the third. Only that one is evaluated.
struct Guard { Size extent; };
struct Call { Function function; };
// Combines the values of the first argument over the others, which are Positions. One within
// another never depends on the outer one's.
struct Reduction { Function function; };
// clang-format on

// Both ends are included.
struct Bounds {
  Size low;
  Size high;
};

class Term {
 public:
  using Kind =
      std::variant<Position, Linear, Quotient, Lookup, Literal, Read, Guard, Call, Reduction>;

  // An index is an int64 with bounds.
  Term(Kind kind, Element element, std::vector<Term> args, Bounds bounds = {});

  // A constant index. Beside a value, it is taken to be of that value's type.
  // NOLINTNEXTLINE(google-explicit-constructor): lets formulas read plainly.
  Term(const Size& index) : Term(Linear{index}, Element::kI64, {}, {index, index}) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  Term(std::integral auto index) : Term(Size(index)) {}

  const Kind& kind() const { return node_->kind; }
  template <typename T>
  const T* As() const {
    return std::get_if<T>(&node_->kind);
  }
  bool Calls(Function function) const;
  bool is_index() const;

  Element element() const { return node_->element; }
  const std::vector<Term>& args() const { return node_->args; }
  const Term& operator[](size_t arg) const { return node_->args.at(arg); }
  const Bounds& bounds() const { return node_->bounds; }
  // Whether no size in it hangs on a symbol.
  bool is_fixed() const { return node_->is_fixed; }

  // Those that it depends on, and those that reductions within it run over.
  AxisSet axes() const { return node_->axes; }
  AxisSet reduced_axes() const { return node_->reduced_axes; }
  bool Uses(int axis) const { return (axes() & Only(axis)) != 0; }

  const Digest& digest() const { return node_->digest; }
  bool operator==(const Term& other) const { return digest() == other.digest(); }

 private:
  struct Node {
    Kind kind;
    Element element;
    std::vector<Term> args;
    Bounds bounds;
    AxisSet axes = 0;
    AxisSet reduced_axes = 0;
    bool is_fixed = true;
    Digest digest;
  };

  std::shared_ptr<const Node> node_;
};

using Terms = std::vector<Term>;

// A tensor whose every element is the term, at that element's Positions.
struct Map {
  Sizes shape;
  Term term;
  // For each axis, or empty: how many neighbours share enough work to be computed together.
  std::vector<int64_t> unroll;
  // For one that fills only part of its buffer: a stride for each axis, and where it starts.
  Sizes strides;
  Size start;

  bool is_fixed() const { return shape.is_fixed() && term.is_fixed(); }
};

// Those among its fields.
Sizes SizesIn(const Term::Kind& kind);
// All that it hangs on, by id.
std::map<int, Symbol> SymbolsIn(const Map& map);

// Each distinct one, arguments first. One that is not wanted is not looked into either.
Terms Subterms(const Term& term, const std::function<bool(const Term&)>& is_wanted = nullptr);

// One Read of each tensor, in the order in which they first appear.
Terms TensorsRead(const Term& term);

// Roughly how many simple ones it takes to compute the map, element by element, at the usual
// sizes.
double CountOperations(const Map& map);

}  // namespace tiletune
