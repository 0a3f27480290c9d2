// A GPU's part of a matmul with weights in blocks. The rest is that of any other.
#pragma once

#include "kernels/ops/matmul/blocks/block_weights.h"
#include "kernels/ops/matmul/gpu_tile.h"

namespace tiletune {

// With act=i8, a stage of its own fills this. Each block of each row has a record of words: its
// scale, its correction, two that are unused, and its codes.
Temporary QuantisedData(const MatmulProblem& problem);
Stage QuantiseStage(const MatmulProblem& problem, const GpuTiling& tiling);
VectorLayout QuantisedDataLayout(const MatmulParams& w);

// As MultiplyPanels. The weights are at the first record of the workgroup's panel. Threads that
// split K take turns at blocks.
Accumulators MultiplyBlocks(Builder& b, const MatmulParams& w, const GpuTiling& tiling,
                            const ThreadShare& share, const GpuPanel& data,
                            const BlockWeights& weights, const Range& depth);

}  // namespace tiletune
