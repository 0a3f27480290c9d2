// A CPU kernel that does nothing but multiply and add, as fast as the processor can.
#pragma once

#include "kernels/gen/plan.h"

namespace tiletune {

Plan GeneratePeakProbe(const Target& target);
double PeakProbeFlops(const Target& target);

}  // namespace tiletune
