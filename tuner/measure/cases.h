// Inputs with their right answers, as a worker takes them.
#pragma once

#include <vector>

#include "kernels/workload/reference.h"
#include "tuner/fleet/agent.h"

namespace tiletune {

// Each of these adds the references that its cases name to `blobs`.

// These two follow recipes.h.
std::vector<fb::CaseT> ExactCases(const Workload& workload, Accuracy accuracy, Blobs& blobs);
fb::CaseT RandomCase(const Workload& workload, Accuracy accuracy, Blobs& blobs);

// The user's tensors, with zero points of 0 and random values for the rest. Such data can be
// anything, so it gets the worst-case bound.
fb::CaseT UserCase(const Workload& workload, Accuracy accuracy, const Tensors& given, Blobs& blobs);

}  // namespace tiletune
