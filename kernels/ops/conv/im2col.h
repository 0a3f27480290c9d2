// The rows of a convolution's data. The whole im2col matrix is never made: a CPU reads most rows
// from the image and gathers the others a cache block at a time, and a GPU gathers as it reads.
#pragma once

#include "kernels/ops/conv/window.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {

std::shared_ptr<const RowReader> MakeIm2col(const Window& window);
// For a kernel that takes these sizes in place of the window's.
std::shared_ptr<const RowReader> MakeIm2col(const Window& window, const OpenWindow& open);

}  // namespace tiletune
