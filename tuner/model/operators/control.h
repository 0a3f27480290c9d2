// Branches and loops, for the operators that have bodies and for those that repeat themselves.
#pragma once

#include "tuner/model/operators/arrays.h"

namespace tiletune::model {

// One turn of a loop, given its number, which is an int64, and the state. It gives the next state,
// and then a row of each further result.
using Turn = std::function<Arrays(const Array& number, const Arrays& state)>;

// The last state, and then each further result with its rows on a new first axis. The state starts
// with a bool, which says whether to take another turn. There are at most `limit`, if that is
// given.
Arrays Iterate(Op& op, const std::optional<Array>& limit, const Arrays& state, const Turn& turn);

// The same with no such bool.
Arrays Repeat(Op& op, const Array& count, const Arrays& state, const Turn& turn);
Arrays Repeat(Op& op, const Size& count, const Arrays& state, const Turn& turn);

// The part of `x` for this turn, which takes one after another along the axis.
Array PartForTurn(Op& op, const Array& x, int axis, const Array& number, bool is_backwards = false);
Array Reversed(Op& op, const Array& x, int axis);

// Only one side runs. One that is invalid at these shapes ends the run, if it is taken.
Arrays Branch(Op& op, const Array& condition, const std::function<Arrays(bool holds)>& side);

}  // namespace tiletune::model
