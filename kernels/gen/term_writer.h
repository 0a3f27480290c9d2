// Turns terms into IR, writing each distinct one once. A term is a vector if it depends on the lane
// axis, so that to vectorise a loop is only to substitute for its position.
#pragma once

#include <map>

#include "kernels/gen/functions.h"
#include "kernels/ir/builder.h"
#include "kernels/map/rewrite.h"

namespace tiletune {

inline constexpr int kLaneAxis = kMaxAxes - 1;

// In the order that `term` reads them, with the types that `rewritten` reads them as.
std::map<int, Address> BindTensors(Builder& b, const Term& term, const Term& rewritten);

class TermWriter {
 public:
  // `tensors` has an address for each that a term reads.
  TermWriter(Builder& b, int lanes, std::map<int, Address> tensors, Dialect dialect = Dialect::kCpu)
      : b_(b),
        lanes_(lanes),
        is_shader_(dialect == Dialect::kShader),
        tensors_(std::move(tensors)) {}

  void Define(int tensor, const Address& start) { tensors_.emplace(tensor, start); }

  // From here on, the position has this value.
  void Fix(const Term& position, const Expr& index);

  // From here on, so has the term, in as many of its lanes as it needs.
  void Assume(const Term& term, const Expr& value);
  // Lanes that hold nothing are arbitrary.
  Expr Value(const Term& term, int lanes);

  // A loop over the position's values from `begin` up to `end`. What `terms` have that stays the
  // same throughout is written ahead of it.
  void For(const Term& position, const Expr& begin, const Expr& end, const Terms& terms,
           const std::function<void()>& body);

  // What the body writes is written only if the size is not 0.
  void IfAny(const Size& count, const std::function<void()>& body);

  // If the offset depends on the lane axis, it does so with a stride of 1.
  void Store(const Address& to, const Term& offset, const Term& value);
  // For neighbours in memory from that offset on, whose lanes lie apart. They are transposed.
  void StoreAcross(const Address& to, const Term& offset, const Terms& values);
  // The value is worked out in any case.
  void StoreIf(const Expr& condition, const Address& to, const Term& offset, const Term& value);

  // Whether the index is in [0, extent).
  Expr IsWithin(const Term& index, const Size& extent);

 private:
  Expr Write(const Term& term);
  // A scalar is broadcast.
  Expr Write(const Term& term, int lanes);

  Expr Write(const Position& position, const Term& term);
  Expr Write(const Linear& linear, const Term& term);
  Expr Write(const Quotient& quotient, const Term& term);
  Expr Write(const Lookup& lookup, const Term& term);
  static Expr Write(const Literal& literal, const Term& term);
  Expr Write(const Read& read, const Term& term);
  Expr Write(const Guard& guard, const Term& term);
  Expr Write(const Call& call, const Term& term);
  Expr Write(const Reduction& reduction, const Term& term);

  // A Lookup's index, in the type of its value.
  Expr Resolve(const Term& term);
  void ResolveLanes(const Term& offset);

  // Of a read that takes neighbouring elements.
  Expr StartOf(const Term& read);
  Expr LaneByLane(const Term& term);
  void Hoist(const Terms& terms);

  // What the body writes is forgotten afterwards.
  void InScope(const std::function<void()>& body);

  using Totals = std::span<const ir::Register>;
  using AddTo = std::function<void(Totals)>;
  // Of a loop that runs at `most` times, and adds so many `addends` to each total each time.
  struct Turns {
    Expr begin;
    Expr end;
    int64_t most;
    int64_t addends;
  };

  // Combines the values of `body` along the positions into the totals.
  void Accumulate(Function function, const Term& body, std::span<const Term> positions,
                  Totals totals, int width);
  // The values of `body` for `count` neighbours along the axis, `width` to a total.
  void CombineRun(Function function, const Term& body, int axis, const Term& first,
                  const Size& count, Totals totals, int width);
  // As For, with subtotals wherever a total would take too many addends.
  void SumInBlocks(const Term& position, const Turns& turns, const Terms& terms, Totals totals,
                   const AddTo& add);
  void AddSubtotals(Totals totals, const AddTo& add);
  // The lanes from `live` on are left as they are.
  void Combine(Function function, const ir::Register& total, const Term& value, const Size& live);

  Builder& b_;
  const int lanes_;
  const bool is_shader_;
  std::map<int, Address> tensors_;
  std::map<int, Expr> positions_;
  std::map<Digest, Expr> written_;
};

}  // namespace tiletune
