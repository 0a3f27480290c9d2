#include "kernels/gen/term_writer.h"

#include <algorithm>
#include <bit>
#include <set>

#include "common/arithmetic.h"
#include "common/error.h"
#include "kernels/gen/map_axes.h"
#include "kernels/gen/shuffles.h"
#include "kernels/map/byte_table.h"

namespace tiletune {
namespace {

// Independent totals, which hide the latency of an addition.
constexpr int64_t kMaxTotals = 4;
// A total of reals takes so many addends at most, so that a sum's error grows only with the
// logarithm of its length.
constexpr int64_t kBlockLength = 64;

constexpr int64_t kMaxLoadStride = 4;

// How many lanes of the term's vector hold something.
Size LiveLanes(const Term& term) {
  if (term.As<Position>() != nullptr && term.Uses(kLaneAxis)) return ExtentOf(term);
  const auto arg =
      std::ranges::find_if(term.args(), [](const Term& a) { return a.Uses(kLaneAxis); });
  return arg == term.args().end() ? 1 : LiveLanes(*arg);
}

int Lanes(const Term& term) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(LiveLanes(term).high())));
}

// A lane that holds nothing in this run repeats the last that does.
Term InLane(const Term& term, int lane) {
  return Substitute(term, {{kLaneAxis, lane == 0 ? 0 : Min(Size(lane), LiveLanes(term) - 1)}});
}

// So many neighbours from `first` on, in vectors of that width.
Terms ValuesAlong(const Term& body, int axis, const Term& first, const Size& count, int width) {
  Terms values;
  for (int64_t at = 0; at < count.high(); at += width) {
    const Term lane = PositionOn(kLaneAxis, Min(Size(width), count - at));
    values.push_back(Substitute(body, {{axis, first + at + lane}}));
  }
  return values;
}

// The reductions that are not within a guard. Those of several rows then stand side by side, where
// a processor overlaps their waits for each other's results.
Terms InnermostFirst(const Terms& terms) {
  std::multimap<size_t, Term> by_depth;
  for (const Term& term : terms) {
    for (const Term& reduction : OpenReductions(term))
      by_depth.emplace(OpenReductions(reduction).size(), reduction);
  }
  Terms sorted;
  for (const auto& [depth, reduction] : by_depth) sorted.push_back(reduction);
  return sorted;
}

bool IsAligned(const Term& offset, int lanes) {
  const Multiples sum = MultiplesOf(InLane(offset, 0));
  const auto divides = [&](const Size& x) { return ContentOf(x) % lanes == 0; };
  return divides(sum.constant) && std::ranges::all_of(sum.factors, divides);
}

}  // namespace

std::map<int, Address> BindTensors(Builder& b, const Term& term, const Term& rewritten) {
  std::map<int, Element> elements;
  for (const Term& read : TensorsRead(rewritten))
    elements.emplace(read.As<Read>()->tensor, read.element());
  std::map<int, Address> tensors;
  for (const Term& read : TensorsRead(term)) {
    const int tensor = read.As<Read>()->tensor;
    const Element element = elements.try_emplace(tensor, read.element()).first->second;
    tensors.emplace(tensor, b.Bind(fmt::format("in{}", tensors.size()), ir::ScalarOf(element)));
  }
  return tensors;
}

void TermWriter::Fix(const Term& position, const Expr& index) {
  if (position.axes() != 0) positions_.emplace(AxisOf(position), b_.Let("p", index));
}

void TermWriter::Assume(const Term& term, const Expr& value) {
  written_.insert_or_assign(term.digest(), b_.Let("t", WithLanes(value, Lanes(term))));
}

Expr TermWriter::Value(const Term& term, int lanes) {
  return b_.Let("value", WithLanes(Write(term), lanes));
}

void TermWriter::For(const Term& position, const Expr& begin, const Expr& end, const Terms& terms,
                     const std::function<void()>& body) {
  Hoist(terms);
  b_.For("p", begin, end, 1, [&](const Expr& index) {
    if (position.axes() == 0) return InScope(body);
    Require(positions_.emplace(AxisOf(position), index).second, "a loop is within its like");
    InScope(body);
    positions_.erase(AxisOf(position));
  });
}

void TermWriter::IfAny(const Size& count, const std::function<void()>& body) {
  if (count.low() > 0) return body();
  if (count.high() > 0) b_.If(0 < b_.Index(count), [&] { InScope(body); });
}

void TermWriter::Store(const Address& to, const Term& offset, const Term& value) {
  StoreIf(Splat(1, ir::kBool), to, offset, value);
}

void TermWriter::StoreIf(const Expr& condition, const Address& to, const Term& offset,
                         const Term& value) {
  const Expr stored = Cast(Write(value, Lanes(offset)), to.buffer.element);
  const Expr start = Write(InLane(offset, 0));
  const Address place = to + (is_shader_ ? b_.Let("to", start) : start);
  b_.If(condition, [&] { b_.Store(place, stored, b_.Index(LiveLanes(offset))); });
}

void TermWriter::StoreAcross(const Address& to, const Term& offset, const Terms& values) {
  const int lanes = Lanes(offset);
  const auto count = static_cast<int>(values.size());
  const auto width = static_cast<int>(std::bit_ceil(values.size()));
  std::vector<Expr> vectors;
  for (const Term& value : values)
    vectors.push_back(b_.Let("stored", Cast(Write(value, lanes), to.buffer.element)));
  vectors.resize(width, vectors.back());
  const Size live = LiveLanes(offset);
  if (StrideAlong(offset, kLaneAxis) == count && count < lanes) {
    const Expr all = ir::Gather(width, [&](int i) { return vectors[i]; });
    for (int first = 0; first < live.high() * count; first += lanes) {
      const auto source_of = [&](int lane) {
        return (first + lane) % count * lanes + (first + lane) / count;
      };
      const Size own = Min(live * count - first, lanes);
      IfAny(own, [&] {
        b_.Store(to + Write(InLane(offset, 0)) + first, ir::Shuffle({all}, lanes, source_of),
                 b_.Index(own));
      });
    }
    return;
  }
  for (Expr& vector : vectors) vector = WithLanes(vector, std::max(lanes, width));
  const std::vector<Expr> rows = Interleave(b_, vectors, 1);
  const int rows_in_vector = std::max(lanes, width) / width;
  for (int lane = 0; lane < live.high(); ++lane) {
    const Expr row = Slice(rows[lane / rows_in_vector], lane % rows_in_vector * width, width);
    IfAny(live - lane, [&] { b_.Store(to + Write(InLane(offset, lane)), row, count); });
  }
}

// A shader compares no negative index.
Expr TermWriter::IsWithin(const Term& index, const Size& extent) {
  const int64_t low = index.bounds().low.low();
  const int64_t lift = is_shader_ ? std::max<int64_t>(-low, 0) : 0;
  const Expr lifted = Write(index) + lift;
  const Expr is_below = IsAtMost(index.bounds().high + 1, extent)
                            ? Splat(1, ir::kBool)
                            : lifted < b_.Index(extent + lift);
  return low >= 0 ? is_below : (Expr(lift - 1) < lifted) & is_below;
}

// A guard's branches stay where they are, since what they read may not exist elsewhere.
void TermWriter::Hoist(const Terms& terms) {
  AxisSet known = Only(kLaneAxis);
  for (const auto& [axis, index] : positions_) known |= Only(axis);
  std::set<Digest> seen;
  Terms hoisted;
  const std::function<void(const Term&)> visit = [&](const Term& part) {
    if (!seen.insert(part.digest()).second) return;
    if ((part.axes() & ~known) == 0) {
      if (!part.is_index() || (part.As<Linear>() == nullptr && !part.Uses(kLaneAxis)))
        hoisted.push_back(part);
    } else if (part.As<Guard>() == nullptr) {
      std::ranges::for_each(part.args(), visit);
    }
  };
  std::ranges::for_each(terms, visit);
  for (const Term& reduction : InnermostFirst(hoisted)) Write(reduction);
  for (const Term& part : hoisted) Write(part);
}

void TermWriter::InScope(const std::function<void()>& body) {
  std::map<Digest, Expr> outside = written_;
  body();
  written_ = std::move(outside);
}

Expr TermWriter::Write(const Term& term) {
  if (const auto known = written_.find(term.digest()); known != written_.end())
    return known->second;
  const Expr value = std::visit([&](const auto& kind) { return Write(kind, term); }, term.kind());
  // A sum's constant must stay in sight, to become an instruction's displacement.
  const auto* linear = term.As<Linear>();
  if (linear != nullptr && linear->constant != 0) return value;
  return written_.emplace(term.digest(), b_.Let("t", value)).first->second;
}

Expr TermWriter::Write(const Term& term, int lanes) {
  if (term.As<Literal>() != nullptr) return WriteLiteral(term, lanes);
  const Expr value = Write(term);
  return value.type().lanes == lanes ? value : b_.Let("all", Broadcast(value, lanes));
}

Expr TermWriter::Write(const Position& position, const Term& /*term*/) {
  return positions_.at(position.axis);
}

Expr TermWriter::Write(const Linear& linear, const Term& term) {
  if (linear.factors.empty()) return b_.Index(linear.constant);
  if (linear.constant != 0) return Write(term - linear.constant) + b_.Index(linear.constant);
  const Term& last = term.args().back();
  const Size& factor = linear.factors.back();
  const int64_t content = ContentOf(factor);
  const Expr multiple = factor.is_fixed() ? Write(last) * factor.fixed()
                                          : Write(last) * b_.Index(factor / content) * content;
  return Write(term - last * factor) + multiple;
}

// The IR divides no negative index.
Expr TermWriter::Write(const Quotient& quotient, const Term& term) {
  const int64_t lift = std::max<int64_t>(-term.bounds().low.low(), 0);
  const Expr divisor = b_.Index(Max(quotient.divisor, 1));
  return (Write(term[0]) + divisor * lift) / divisor - lift;
}

Expr TermWriter::Write(const Lookup& /*lookup*/, const Term& term) {
  return Cast(Resolve(term), ir::Scalar::kIndex);
}

Expr TermWriter::Resolve(const Term& term) {
  const Lookup& lookup = *term.As<Lookup>();
  const Expr value = Write(term[0]);
  const Expr zero = Splat(0, value.type());
  const auto splat = [&](const Size& size) {
    if (size.is_fixed()) return SplatInteger(size.fixed(), value.type());
    return Broadcast(Cast(b_.Index(size), value.type().scalar), value.type().lanes);
  };
  const Expr last = splat(Max(lookup.extent - 1, lookup.is_check ? -1 : 0));
  const Expr extent = splat(lookup.extent);
  const Expr index = b_.Let("index", Select(value < zero, value + extent, value));
  if (!lookup.is_check) return b_.Let("index", Min(Max(index, zero), last));
  b_.If((index < zero) | (last < index), [&] { b_.Fail(lookup.status); });
  return index;
}

// The indices of a gather are worked out as vectors, and only then taken apart.
void TermWriter::ResolveLanes(const Term& offset) {
  for (const Term& atom : MultiplesOf(offset).atoms) {
    const auto* lookup = atom.As<Lookup>();
    if (lookup == nullptr || lookup->is_check || !atom.Uses(kLaneAxis)) continue;
    if (written_.contains(InLane(atom, 0).digest())) continue;
    const Expr indices = Resolve(atom);
    for (int lane = 0; lane < LiveLanes(atom).high(); ++lane) {
      const Term one = InLane(atom, lane);
      if (one.As<Lookup>() != nullptr)
        written_.emplace(one.digest(), Cast(Slice(indices, lane, 1), ir::Scalar::kIndex));
    }
  }
}

Expr TermWriter::Write(const Literal& /*literal*/, const Term& term) {
  return WriteLiteral(term, 1);
}

Expr TermWriter::Write(const Read& read, const Term& term) {
  if (const std::optional<Term> key = KeyOfTable(term); key && Lanes(term) >= 16)
    return LookUpBytes(b_, tensors_.at(read.tensor), Write(*key));
  const Term offset = OffsetOf(term);
  // A CPU loads past a few elements in between, and then drops them.
  const Size stride = term.Uses(kLaneAxis) ? StrideAlong(offset, kLaneAxis).value_or(0) : 1;
  const bool is_near =
      stride.is_fixed() && stride >= 1 && stride <= (is_shader_ ? 1 : kMaxLoadStride);
  const bool is_whole = !is_shader_ || (IsAligned(offset, Lanes(term)) &&
                                        ContentOf(ElementCount(read.shape)) % lanes_ == 0);
  if (term.Uses(kLaneAxis) && !(is_near && is_whole)) {
    ResolveLanes(offset);
    return LaneByLane(term);
  }
  const auto step = static_cast<int>(stride.fixed());
  const Expr span = LoadVector(tensors_.at(read.tensor) + StartOf(term),
                               Lanes(term) * static_cast<int>(std::bit_ceil<unsigned>(step)),
                               b_.Index((LiveLanes(term) - 1) * step + 1));
  const Expr stored = ir::Shuffle({span}, Lanes(term), [&](int lane) { return lane * step; });
  return term.element() == Element::kBool ? !Equal(stored, Splat(0, stored.type())) : stored;
}

// In a shader, an index that is negative has wrapped round to a large one.
Expr TermWriter::StartOf(const Term& read) {
  const Term offset = InLane(OffsetOf(read), 0);
  if (!is_shader_) return Write(offset);
  const Size last = ElementCount(read.As<Read>()->shape) - Lanes(read);
  if (const std::optional<Size> known = SizeOf(offset))
    return b_.Index(Clamp(*known, 0, Max(last, 0)));
  const bool is_safe = IsSurelyWithin(offset, last + 1);
  return b_.Let("from", is_safe ? Write(offset) : Min(Write(offset), b_.Index(Max(last, 0))));
}

Expr TermWriter::Write(const Guard& guard, const Term& term) {
  if (term[0].Uses(kLaneAxis)) return LaneByLane(term);
  const int lanes = Lanes(term);
  const Expr is_inside = b_.Let("is_inside", IsWithin(term[0], guard.extent));
  if (is_shader_ && term[2].As<Literal>() != nullptr)
    return Select(is_inside, Write(term[1], lanes), Write(term[2], lanes));
  const ir::Register result = b_.Declare("chosen", Splat(0, ValueType(term.element(), lanes)));
  const auto take = [&](const Term& branch) {
    InScope([&] { b_.Set(result, Write(branch, lanes)); });
  };
  b_.If(is_inside, [&] { take(term[1]); });
  b_.If(!is_inside, [&] { take(term[2]); });
  return result.Get();
}

Expr TermWriter::Write(const Call& /*call*/, const Term& term) {
  const int lanes = Lanes(term);
  if (term[0].is_index() && term.Uses(kLaneAxis)) {
    const std::optional<Size> stride = StrideAlong(term[0], kLaneAxis);
    if (!stride || !stride->is_fixed()) return LaneByLane(term);
    const auto step = [&](int lane) {
      return SplatInteger(lane * stride->fixed(), ValueType(term.element(), 1));
    };
    return Write(InLane(term, 0), lanes) + ir::Gather(lanes, step);
  }
  std::vector<Expr> args;
  for (const Term& arg : term.args()) args.push_back(Write(arg, lanes));
  return WriteCall(b_, term, args, is_shader_ ? Dialect::kShader : Dialect::kCpu);
}

Expr TermWriter::LaneByLane(const Term& term) {
  const auto live = static_cast<int>(LiveLanes(term).high());
  std::vector<Expr> scalars;
  for (int lane = 0; lane < live; ++lane) scalars.push_back(Write(InLane(term, lane)));
  return ir::Gather(Lanes(term), [&](int lane) { return scalars[std::min(lane, live - 1)]; });
}

// One that is a scalar itself has the lanes free for its own last axis.
Expr TermWriter::Write(const Reduction& reduction, const Term& term) {
  const Function function = reduction.function;
  const Term& last = term.args().back();
  // In another order, factors that make up for each other might overflow apart.
  const bool keeps_order = function == Function::kMul && IsReal(term.element());
  const bool takes_lanes = !keeps_order && !term.Uses(kLaneAxis) &&
                           WalkAlong(term[0], AxisOf(last)).contiguous > 0 &&
                           (!is_shader_ || ContentOf(ExtentOf(last)) % lanes_ == 0);
  const int width = takes_lanes ? static_cast<int>(std::bit_floor<uint64_t>(
                                      std::min<int64_t>(lanes_, ExtentOf(last).high())))
                                : 1;
  const Expr neutral = Write(Neutral(function, term.element()), width * Lanes(term));
  std::vector<ir::Register> totals;
  const int64_t count =
      keeps_order ? 1 : std::clamp<int64_t>(ExtentOf(last).high() / width, 1, kMaxTotals);
  while (std::ssize(totals) < count) totals.push_back(b_.Declare("total", neutral));
  Accumulate(function, term[0], std::span(term.args()).subspan(1), totals, width);

  const auto combine = [&](const Expr& x, const Expr& y) {
    const std::array args = {b_.Let("x", x), b_.Let("y", y)};
    return b_.Let("total", WriteCall(b_, {function, term.element(), term.element()}, args));
  };
  Expr total = totals.front().Get();
  for (const ir::Register& other : std::span(totals).subspan(1))
    total = combine(total, other.Get());
  return width == 1 ? total : FoldLanes(b_, total, combine);
}

void TermWriter::Accumulate(Function function, const Term& body, std::span<const Term> positions,
                            Totals totals, int width) {
  const int axis = AxisOf(positions.front());
  const Size extent = ExtentOf(positions.front());
  const int64_t step = width * std::ssize(totals);
  const bool drifts = function == Function::kAdd && IsReal(body.element());
  const auto loop = [&](const Term& turn, int64_t addends, const Terms& terms, const AddTo& add) {
    const Size turns = ExtentOf(turn);
    IfAny(turns, [&] {
      if (drifts)
        return SumInBlocks(turn, {0, b_.Index(turns), turns.high(), addends}, terms, totals, add);
      For(turn, 0, b_.Index(turns), terms, [&] { add(totals); });
    });
  };
  if (positions.size() > 1) {
    int64_t addends = CeilDiv(ExtentOf(positions.back()).high(), step);
    for (const Term& inner : positions.subspan(1, positions.size() - 2))
      addends *= ExtentOf(inner).high();
    loop(positions.front(), addends, {body},
         [&](Totals into) { Accumulate(function, body, positions.subspan(1), into, width); });
    return;
  }
  const auto take_runs = [&](const Size& first, const Size& runs, int64_t length) {
    const Term turn = PositionOn(axis, runs);
    const Term start = turn * length + first;
    if (runs == 0) return;
    loop(turn, 1, ValuesAlong(body, axis, start, length, width),
         [&](Totals into) { CombineRun(function, body, axis, start, length, into, width); });
  };
  take_runs(0, extent / step, step);
  Size rest = extent % step;
  // Where a run decides what is left, it is some single vectors, and then part of one.
  if (!rest.is_fixed()) {
    take_runs(extent - rest, extent / width - extent / step * std::ssize(totals), width);
    rest = extent % width;
  }
  IfAny(rest, [&] {
    InScope([&] { CombineRun(function, body, axis, extent - rest, rest, totals, width); });
  });
}

void TermWriter::CombineRun(Function function, const Term& body, int axis, const Term& first,
                            const Size& count, Totals totals, int width) {
  const Terms values = ValuesAlong(body, axis, first, count, width);
  Require(values.size() <= totals.size(), "a run has more values than there are totals");
  for (size_t i = 0; i < values.size(); ++i)
    Combine(function, totals[i], values[i], width == 1 ? lanes_ : count - i * width);
}

void TermWriter::SumInBlocks(const Term& position, const Turns& turns, const Terms& terms,
                             Totals totals, const AddTo& add) {
  if (turns.most * turns.addends <= kBlockLength)
    return For(position, turns.begin, turns.end, terms, [&] { add(totals); });
  if (turns.most <= kBlockLength)
    return For(position, turns.begin, turns.end, terms, [&] { AddSubtotals(totals, add); });
  int64_t length = kBlockLength;
  while (length * kBlockLength < turns.most) length *= kBlockLength;
  Hoist(terms);
  b_.For("block", turns.begin, turns.end, length, [&](const Expr& start) {
    const Turns block{start, b_.Let("end", Min(start + length, turns.end)), length, turns.addends};
    AddSubtotals(totals, [&](Totals into) { SumInBlocks(position, block, terms, into, add); });
  });
}

void TermWriter::AddSubtotals(Totals totals, const AddTo& add) {
  std::vector<ir::Register> subtotals;
  for (const ir::Register& total : totals)
    subtotals.push_back(b_.Declare("subtotal", SplatReal(-0.0, total.type)));
  InScope([&] { add(subtotals); });
  for (size_t i = 0; i < totals.size(); ++i)
    b_.Set(totals[i], b_.Let("total", totals[i].Get() + subtotals[i].Get()));
}

void TermWriter::Combine(Function function, const ir::Register& total, const Term& value,
                         const Size& live) {
  const Element element = value.element();
  const int lanes = total.type.lanes;
  const Expr so_far = b_.Let("so_far", total.Get());
  if (live.low() < lanes) {
    const Expr spread = WithLanes(Write(value), lanes);
    const Expr neutral = Write(Neutral(function, element), lanes);
    const auto number = [](int lane) { return ir::Splat(lane, {ir::Scalar::kI32}); };
    const Expr padded = live.is_fixed()
                            ? ir::Shuffle({spread, neutral}, lanes,
                                          [&](int lane) { return lane < live ? lane : lanes; })
                            : Select(ir::Gather(lanes, number) <
                                         Broadcast(Cast(b_.Index(live), ir::Scalar::kI32), lanes),
                                     spread, neutral);
    b_.Set(total, WriteCall(b_, {function, element, element}, {{so_far, b_.Let("last", padded)}}));
  } else if (function == Function::kAdd && value.Calls(Function::kMul)) {
    b_.Set(total, WriteCall(b_, {Function::kMultiplyAdd, element, element},
                            {{Write(value[0], lanes), Write(value[1], lanes), so_far}}));
  } else {
    b_.Set(total, WriteCall(b_, {function, element, element}, {{so_far, Write(value, lanes)}}));
  }
}

}  // namespace tiletune
