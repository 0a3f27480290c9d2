// A build whose sizes are open, as it is for one run: to check it, time it or profile it.
#pragma once

#include "proto/model_package.h"

namespace tiletune::model {

// Its state starts with the usual sizes, in place of the least, so that it is timed as it is used.
PackagedModel WithUsualState(PackagedModel build);

// Its symbols start with the values that these inputs give, and otherwise with the usual ones. Its
// inputs, and the outputs that hang on nothing else, have just those shapes and buffers. Throws
// InputError if the inputs do not suit it.
PackagedModel ForInputs(PackagedModel build, const Tensors& inputs);

// With the values that a run has left its symbols: the outputs' shapes, each layer's costs, and
// only the kernels that were chosen.
PackagedModel AsItRan(PackagedModel build, std::span<const int64_t> symbols);

// The same for the usual values.
PackagedModel AtUsualSizes(PackagedModel build);

// After buffers have been made smaller.
void FitSpans(Program& program);

}  // namespace tiletune::model
