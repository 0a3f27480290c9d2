#include "kernels/map/evaluate.h"

#include <algorithm>
#include <array>
#include <map>

#include "common/arithmetic.h"
#include "common/interrupt.h"
#include "kernels/map/rewrite.h"

namespace tiletune {
namespace {

// Each subterm is evaluated for so many elements at a time, which hides the cost of interpreting.
constexpr int64_t kBlock = 512;

using Column = std::vector<Number>;

struct Slot {
  Term term;
  std::vector<Slot*> args;
  Column column;
};

// What changes from one step of the reduction to the next, arguments first.
Terms PartsWithin(const Term& reduction) {
  return Subterms(reduction[0], [](const Term& part) { return (part.axes() & ~kOwnAxes) != 0; });
}

class Evaluator {
 public:
  Evaluator(const Term& term, const std::function<const Tensor&(int)>& tensor_of,
            const Arithmetic& arithmetic)
      : tensor_of_(tensor_of), arithmetic_(arithmetic) {
    for (const Term& part : Subterms(term)) {
      Slot& slot = slots_.emplace(part.digest(), Slot{part}).first->second;
      for (const Term& arg : part.args()) slot.args.push_back(&slots_.at(arg.digest()));
      if ((part.axes() & ~kOwnAxes) == 0) outside_.push_back(&slot);
    }
  }

  // For the elements from `first` on.
  const Column& Run(const Shape& shape, int64_t first, size_t count) {
    count_ = count;
    Shape at(shape.size());
    for (size_t axis = shape.size(); axis-- > 0; first /= shape[axis])
      at[axis] = first % shape[axis];
    for (size_t axis = 0; axis < shape.size(); ++axis) positions_.at(axis).resize(count);
    for (size_t i = 0; i < count; ++i) {
      for (size_t axis = 0; axis < shape.size(); ++axis) positions_[axis][i].whole = at[axis];
      for (size_t axis = shape.size(); axis-- > 0 && ++at[axis] == shape[axis];) at[axis] = 0;
    }
    for (Slot* slot : outside_) Update(*slot);
    return outside_.back()->column;
  }

 private:
  Element Widened(Element element) const {
    return arithmetic_.is_wide && element == Element::kF32 ? Element::kF64 : element;
  }

  void Update(Slot& slot) {
    slot.column.resize(count_);
    std::visit([&](const auto& kind) { Update(kind, slot); }, slot.term.kind());
  }

  void Update(const Position& position, Slot& slot) { slot.column = positions_.at(position.axis); }

  void Update(const Literal& literal, Slot& slot) const {
    slot.column.assign(count_, literal.number);
  }

  void Update(const Linear& linear, Slot& slot) const {
    slot.column.assign(count_, {linear.constant.fixed()});
    for (size_t arg = 0; const int64_t factor : linear.factors.fixed()) {
      const Column& atom = slot.args[arg++]->column;
      for (size_t i = 0; i < count_; ++i) slot.column[i].whole += factor * atom[i].whole;
    }
  }

  void Update(const Quotient& quotient, Slot& slot) const {
    const int64_t divisor = quotient.divisor.fixed();
    for (size_t i = 0; i < count_; ++i)
      slot.column[i].whole = FloorDiv(slot.args[0]->column[i].whole, divisor);
  }

  void Update(const Lookup& lookup, Slot& slot) const {
    const int64_t extent = lookup.extent.fixed();
    for (size_t i = 0; i < count_; ++i) {
      const int64_t index = slot.args[0]->column[i].whole;
      if (index < -extent || index >= extent) throw BadLookup(lookup.status);
      slot.column[i].whole = index < 0 ? index + extent : index;
    }
  }

  // Both sides of a guard are evaluated here, so the side not taken may read out of range.
  void Update(const Read& read, Slot& slot) const {
    slot.column.assign(count_, {});
    for (size_t axis = 0; const int64_t extent : read.shape.fixed()) {
      const Column& index = slot.args[axis++]->column;
      for (size_t i = 0; i < count_; ++i)
        slot.column[i].whole = slot.column[i].whole * extent + index[i].whole;
    }
    const Tensor& tensor = tensor_of_(read.tensor);
    const int64_t size = ElementCount(read.shape).fixed();
    for (Number& x : slot.column)
      x = x.whole >= 0 && x.whole < size ? ReadNumber(tensor, x.whole) : Number();
  }

  void Update(const Guard& guard, Slot& slot) const {
    const int64_t extent = guard.extent.fixed();
    for (size_t i = 0; i < count_; ++i) {
      const int64_t index = slot.args[0]->column[i].whole;
      slot.column[i] = slot.args[index >= 0 && index < extent ? 1 : 2]->column[i];
    }
  }

  void Update(const Call& call, Slot& slot) const {
    const Element result = slot.term.element();
    const Signature signature{call.function, slot.term[0].element(),
                              call.function == Function::kCast ? result : Widened(result)};
    const Column& a = slot.args.front()->column;
    const Column& b = slot.args[slot.args.size() / 2]->column;
    const Column& c = slot.args.back()->column;
    for (size_t i = 0; i < count_; ++i) {
      const Number first = call.function == Function::kQuantise
                               ? Number{.real = static_cast<float>(a[i].real) + arithmetic_.nudge}
                               : a[i];
      slot.column[i] = Compute(signature, first, b[i], c[i]);
    }
  }

  void Update(const Reduction& reduction, Slot& slot) {
    const Term& term = slot.term;
    std::vector<Slot*> inside;
    for (const Term& part : PartsWithin(term)) inside.push_back(&slots_.at(part.digest()));
    const Element wide = IsReal(term.element()) ? Element::kF64 : term.element();
    slot.column.assign(count_, Neutral(reduction.function, wide).As<Literal>()->number);
    const Shape extents = ExtentsOf(term).fixed();
    const int64_t length = ElementCount(extents);
    for (int64_t step = 0; step < length; ++step) {
      ThrowIfInterrupted();
      int64_t rest = step;
      for (size_t i = term.args().size() - 1; i > 0; rest /= extents[--i])
        positions_.at(AxisOf(term[i])).assign(count_, {rest % extents[i - 1]});
      for (Slot* part : inside) Update(*part);
      for (size_t i = 0; Number & total : slot.column)
        total = Compute({reduction.function, wide, wide}, total, slot.args[0]->column[i++], {});
    }
    for (Number& total : slot.column)
      total = Compute({Function::kCast, wide, Widened(term.element())}, total, {}, {});
  }

  const std::function<const Tensor&(int)>& tensor_of_;
  const Arithmetic arithmetic_;
  std::map<Digest, Slot> slots_;
  // Those that depend on no reduction's axes, arguments first.
  std::vector<Slot*> outside_;
  std::array<Column, kMaxAxes> positions_;
  size_t count_ = 0;
};

// The two parts of a concatenation along the first axis, as of weights, which need only be copied.
std::optional<std::array<Map, 2>> CutAtGuard(const Map& map) {
  constexpr int64_t kManyElements = 1 << 16;
  const auto* guard = map.term.As<Guard>();
  if (guard == nullptr || ElementCount(map.shape) < kManyElements ||
      map.term[0] != PositionsIn(map.shape)[0] || guard->extent <= 0 ||
      guard->extent >= map.shape[0])
    return std::nullopt;
  const auto part = [&](const Term& term, const Size& first, const Size& count) {
    Sizes shape = map.shape;
    shape[0] = count;
    return Map{shape, Substitute(term, {{0, PositionOn(0, count) + first}})};
  };
  return std::array{part(map.term[1], 0, guard->extent),
                    part(map.term[2], guard->extent, map.shape[0] - guard->extent)};
}

}  // namespace

Tensor Evaluate(const Map& map, const std::function<const Tensor&(int)>& tensor_of,
                const Arithmetic& arithmetic, std::optional<Element> stored) {
  const Shape shape = map.shape.fixed();
  const Element element = stored.value_or(map.term.element());
  if (const std::optional<std::array<Map, 2>> parts = CutAtGuard(map)) {
    return {element, shape,
            Evaluate((*parts)[0], tensor_of, arithmetic, stored).bytes +
                Evaluate((*parts)[1], tensor_of, arithmetic, stored).bytes};
  }
  if (const auto* read = map.term.As<Read>(); read != nullptr && read->shape == map.shape &&
                                              map.term.args() == PositionsIn(map.shape) &&
                                              tensor_of(read->tensor).element == element)
    return {element, shape, tensor_of(read->tensor).bytes};
  Tensor result = Tensor::Zeros(element, shape);
  const int64_t size = ElementCount(shape);
  Evaluator evaluator(map.term, tensor_of, arithmetic);
  for (int64_t at = 0; at < size; ThrowIfInterrupted()) {
    for (const Number& x : evaluator.Run(shape, at, std::min(kBlock, size - at)))
      WriteNumber(result, at++, x);
  }
  return result;
}

}  // namespace tiletune
