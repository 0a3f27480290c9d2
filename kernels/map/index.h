// Arithmetic on indices. Each is kept as a sum of multiples, with a remainder written by way of its
// quotient, so that what one reshape takes apart and the next puts together cancels out.
#pragma once

#include <optional>
#include <span>

#include "kernels/map/term.h"

namespace tiletune {

// It runs from 0 up to the extent. Where that leaves it no choice, it is a constant.
Term PositionOn(int axis, const Size& extent);
Terms PositionsIn(const Sizes& shape, int first_axis = 0);

// Of a Position.
int AxisOf(const Term& position);
Size ExtentOf(const Term& position);

// Of a Reduction's positions.
Sizes ExtentsOf(const Term& reduction);

// If it is the same for every element, and if also in every run.
std::optional<Size> SizeOf(const Term& index);
std::optional<int64_t> ConstantOf(const Term& index);

// Of [0, extent), by its bounds.
bool IsSurelyWithin(const Term& index, const Size& extent);
bool IsSurelyOutside(const Term& index, const Size& extent);

// The constant, plus each index times its factor.
Term SumOfMultiples(Size constant, const Sizes& factors, const Terms& indices);

// The divisor is positive.
Term FloorDivide(const Term& index, const Size& divisor);
Term Remainder(const Term& index, const Size& divisor);

// Between the indices into a row-major tensor and the count of elements before them.
Term OffsetOf(const Sizes& shape, const Terms& indices);
Terms IndicesOf(const Sizes& shape, const Term& offset);

// Where a map stores the element at these indices.
Term PlaceOf(const Map& map, const Terms& indices);

// Of a Read.
Term OffsetOf(const Term& read);

// How far the index moves with each step along the axis, if that is always the same.
std::optional<Size> StrideAlong(const Term& index, int axis);

// The index as a Linear's fields and arguments, even if it is none.
struct Multiples {
  Size constant;
  Sizes factors;
  Terms atoms;
};
Multiples MultiplesOf(const Term& index);

}  // namespace tiletune
