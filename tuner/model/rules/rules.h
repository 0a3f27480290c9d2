// The rewrites of an ONNX graph. Whatever they make is still standard ONNX.
#pragma once

#include "tuner/model/rules/site.h"

namespace tiletune::model {

// How often each has fired, in the order in which they are tried. Those that never did are left
// out.
using RuleCounts = std::vector<std::pair<std::string, int>>;

// Applies the rules until none fires. What they make holds for any value of a symbolic dimension.
RuleCounts ApplyRules(Graph& graph, bool is_strict);

namespace rules {

// cleaning.cc
bool Bypass(Site& site);
bool FoldConstants(Site& site);
bool MergeTransposes(Site& site);
bool TransposeInGemm(Site& site);
bool PadInConv(Site& site);

// arithmetic.cc
bool MultiplyByReciprocal(Site& site);
bool MakeGelu(Site& site);
bool MakeLayerNorm(Site& site);
bool FoldBatchNorm(Site& site);

// quantised.cc
bool DropClampBeforeQuantising(Site& site);
bool MakeQuantisedConv(Site& site);
bool MakeIntegerConv(Site& site);
bool MakeIntegerMatMul(Site& site);
bool RequantiseSums(Site& site);

}  // namespace rules
}  // namespace tiletune::model
