#pragma once

#include "tuner/model/profile.h"
#include "tuner/report/html.h"

namespace tiletune {

// A box for each layer, in the order in which they run. Its hue is its back end's, and it is the
// stronger the longer the layer takes. Each box leads to the element whose id is "step" and its
// number.
Html DrawGraph(const model::Profile& profile);

}  // namespace tiletune
