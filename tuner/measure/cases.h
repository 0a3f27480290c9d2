// Inputs with their right answers, as a worker takes them.
#pragma once

#include "kernels/ops/operation.h"
#include "proto/job.h"
#include "tuner/fleet/agent.h"

namespace tiletune {

// These add the references that their cases name to `blobs`.

// One for each test vector.
std::vector<fb::CaseT> TestCases(const Operation& operation, Accuracy accuracy, Blobs& blobs);

// The user's tensors. Any other is 0 if it is one value, such as a zero point, and else random.
fb::CaseT UserCase(const Operation& operation, Accuracy accuracy, const Tensors& given,
                   Blobs& blobs);

// For an operation that has an oracle. The given inputs replace the oracle's. An output that has no
// answer is only fetched.
fb::CaseT OracleCase(const Operation& operation, const Tensors& given, const Tensors& answers,
                     Blobs& blobs);

}  // namespace tiletune
