// The rewrites of an ONNX graph. Whatever they make is still standard ONNX.
#pragma once

#include "tuner/model/rules/rewriter.h"

namespace tiletune::model {

// How often each has fired, in the order in which they are tried. Those that never did are left
// out.
using RuleCounts = std::vector<std::pair<std::string, int>>;

// Applies the rules until none fires. What they make holds for any value of a symbolic dimension.
RuleCounts ApplyRules(OnnxGraph& graph, bool is_strict);

namespace rules {

// cleaning.cc
bool Bypass(Rewriter& rewriter);
bool FoldConstants(Rewriter& rewriter);
bool MergeTransposes(Rewriter& rewriter);
bool TransposeInGemm(Rewriter& rewriter);
bool PadInConv(Rewriter& rewriter);

// arithmetic.cc
bool MultiplyByReciprocal(Rewriter& rewriter);
bool MakeGelu(Rewriter& rewriter);
bool MakeLayerNorm(Rewriter& rewriter);
bool FoldBatchNorm(Rewriter& rewriter);

// quantised.cc
bool DropClampBeforeQuantising(Rewriter& rewriter);
bool MakeQuantisedConv(Rewriter& rewriter);
bool MakeIntegerConv(Rewriter& rewriter);
bool MakeIntegerMatMul(Rewriter& rewriter);
bool RequantiseSums(Rewriter& rewriter);
bool PoolBytes(Rewriter& rewriter);
bool KeepBytes(Rewriter& rewriter);
bool FoldStepIntoSums(Rewriter& rewriter);
bool FoldStepIntoOperands(Rewriter& rewriter);

}  // namespace rules
}  // namespace tiletune::model
