// Formulas that find a weight again once it is packed, so that an embedding can share it.
#pragma once

#include "kernels/gen/packed_layout.h"
#include "kernels/ops/matmul/blocks/block_layout.h"

namespace tiletune {

// These are as Generator::unpack_weight.
std::optional<Term> UnpackWeight(const MatmulParams& w, const PackedLayout& layout,
                                 const Term& offset, const PackedReader& read);
std::optional<Term> UnpackBlocks(const BlockLayout& layout, const std::string& input,
                                 const Term& offset, const PackedReader& read);

}  // namespace tiletune
