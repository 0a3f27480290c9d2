// From a flow with a value for each node to one with as few steps as pay. None of these changes
// what the caller sees, and only Winograd's changes any arithmetic.
#pragma once

#include "tuner/model/flow.h"

namespace tiletune::model {

// All of them, in order.
void Optimise(Flow& flow, bool is_strict);

// Reshapes, transposes and slices become part of whatever reads them, and each map is stored in the
// order in which its largest input is. So the channels stay last from one convolution to the next.
void ChooseLayouts(Flow& flow);

// A 3x3 convolution becomes 16 or 36 smaller products, between two maps.
void UseWinograd(Flow& flow);

// A map joins its one reader, where that takes each element in order.
void FuseChains(Flow& flow);

// What follows a product moves into its epilogue, as far as there are steps for it.
void FuseEpilogues(Flow& flow);

// A map is computed where it is read, if that is cheaper than to store it.
void FuseTheRest(Flow& flow);

// The term with each read of the value replaced by the element of the map.
Term Inline(const Term& term, int value, const Map& map);

}  // namespace tiletune::model
