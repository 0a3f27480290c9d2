// Arithmetic on indices. Each is kept as a sum of multiples, with a remainder written by way of its
// quotient, so that what one reshape takes apart and the next puts together cancels out.
#pragma once

#include <optional>
#include <span>

#include "kernels/map/term.h"

namespace tiletune {

// It runs from 0 up to the extent. Where that leaves it no choice, it is a constant.
Term PositionOn(int axis, int64_t extent);
Terms PositionsIn(const Shape& shape, int first_axis = 0);

// Of a Position.
int AxisOf(const Term& position);
int64_t ExtentOf(const Term& position);

std::optional<int64_t> ConstantOf(const Term& index);

// The constant, plus each index times its factor.
Term SumOfMultiples(int64_t constant, std::span<const int64_t> factors,
                    std::span<const Term> indices);

// The divisor is positive.
Term FloorDivide(const Term& index, int64_t divisor);
Term Remainder(const Term& index, int64_t divisor);

// Between the indices into a row-major tensor and the count of elements before them.
Term OffsetOf(const Shape& shape, const Terms& indices);
Terms IndicesOf(const Shape& shape, const Term& offset);

// Of a Read.
Term OffsetOf(const Term& read);

// How far the index moves with each step along the axis, if that is always the same.
std::optional<int64_t> StrideAlong(const Term& index, int axis);

// The index as a Linear's fields and arguments, even if it is none.
struct Multiples {
  int64_t constant = 0;
  std::vector<int64_t> factors;
  Terms atoms;
};
Multiples MultiplesOf(const Term& index);

}  // namespace tiletune
