#pragma once

#include "kernels/ops/custom/definition.h"

namespace tiletune {

// Throws InputError if an expression or the default is at fault.
SpaceDefinition CustomSpace(const CustomDefinition& definition);

// For a complete config that the space admits.
Plan CustomPlan(const CustomDefinition& definition, const Config& config);

}  // namespace tiletune
