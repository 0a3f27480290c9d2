#pragma once

#include <algorithm>

#include "tuner/model/operators/operators.h"

namespace tiletune::model {

// Some axes of a tensor. What is reduced over them keeps each with an extent of 1, and so
// broadcasts back. Halves are left as floats.
class Over {
 public:
  Over(Op& op, const Array& x, std::vector<int> axes)
      : op_(op), kept_(x.shape), axes_(std::move(axes)) {
    std::ranges::sort(axes_);
    for (const int axis : axes_) extents_.push_back(std::exchange(kept_[axis], 1));
  }

  const Sizes& kept() const { return kept_; }
  Size length() const { return ElementCount(extents_); }

  Sizes Dropped() const {
    Sizes shape = kept_;
    for (size_t i = axes_.size(); i-- > 0;) shape.erase(shape.begin() + axes_[i]);
    return shape;
  }

  // Neighbouring axes make one long loop.
  Term operator()(Function function, const Terms& outer, const Formula& body) const {
    const bool are_neighbours = !axes_.empty() && axes_.back() - axes_.front() < std::ssize(axes_);
    return Reduce(function, are_neighbours ? Sizes{length()} : extents_, [&](const Terms& steps) {
      const Terms inner = are_neighbours ? IndicesOf(extents_, steps[0]) : steps;
      Terms at = outer;
      for (size_t i = 0; i < axes_.size(); ++i) at[axes_[i]] = inner[i];
      return body(at);
    });
  }

  Array Total(Function function, const Formula& body) const {
    return op_.Make(kept_, [&](const Terms& at) { return (*this)(function, at, body); });
  }

  // Of reals.
  Term Average(const Terms& outer, const Formula& body) const {
    const Term share = Like(body(outer), ShareOf(length().high()));
    return (*this)(Function::kAdd, outer, [&](const Terms& at) { return body(at) * share; }) /
           (share * length());
  }

  Array Mean(const Formula& body) const {
    return op_.Make(kept_, [&](const Terms& at) { return Average(at, body); });
  }

  // A power of two that brings the squares of these reals, and of `least`, within a float's range.
  Array ScaleForSquares(const Formula& body, double least = 0) const {
    return op_.Make(kept_, [&](const Terms& outer) {
      const Term mean =
          Average(outer, [&](const Terms& at) { return Apply(Function::kAbs, {body(at)}); });
      const Term size = mean + Like(mean, least);
      return Select(Like(size, 0x1p30) < size, Like(size, 0x1p-70),
                    Select(size < Like(size, 0x1p-30), Like(size, 0x1p60), 1));
    });
  }

 private:
  Op& op_;
  Sizes kept_;
  std::vector<int> axes_;
  Sizes extents_;
};

inline Term Square(const Term& x) { return x * x; }

// Of x less the largest of its row. To say that this is not above 0 allows a shorter exponential.
inline Term ExpBelow(const Term& x, const Term& top) {
  return Apply(Function::kExp, {Min(x - top, 0)});
}

}  // namespace tiletune::model
