// A kernel that its user has written, as an operation. Its spelling has a hash of the source, the
// space and the data, so an edited kernel is another workload. The log holds nothing but that
// spelling, so no log can make tiletune compile or run a source.
#pragma once

#include "kernels/ops/custom/definition.h"
#include "kernels/ops/registry.h"

namespace tiletune {

Workload MakeCustomKernel(CustomDefinition definition, Oracle oracle);

// It parses a spelling into a workload that can only be looked up.
OperationKind CustomKind();

}  // namespace tiletune
