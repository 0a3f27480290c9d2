// The register tile of a direct convolution or a pool, on a CPU and on a GPU alike: some
// neighbouring stops of one row, by some vectors of channels. A few weights are held while the
// pixels stream past, and each pixel goes into every sum that it has a part in.
#pragma once

#include "kernels/gen/axis.h"
#include "kernels/gen/outer_product.h"
#include "kernels/ops/direct/problem.h"

namespace tiletune {

// The vectors that a tile computes in, and how channels fill them.
struct WindowLanes {
  explicit WindowLanes(const DirectProblem& problem);

  ir::Scalar scalar = ir::Scalar::kF32;
  int count = 1;
  // If a vector has only one, each of that group's inputs is a scalar for all the lanes.
  int64_t groups_per_vector = 1;
  // A tile's output channels are a multiple of this, but for the last tile's.
  int64_t step = 1;
};

// The channels of one vector, counted from the tile's first.
struct ChannelVector {
  int64_t input;
  int inputs;
  int64_t output;
  int outputs;
};

std::vector<ChannelVector> VectorsOf(const DirectProblem& problem, int64_t channels);

// The first input channel that goes with an output channel at the start of a tile.
Expr FirstInput(const DirectProblem& problem, const Expr& channel);

// How many taps' weights such a tile has room to hold at once.
int64_t HeldTaps(const DirectProblem& problem, int64_t columns, int64_t vectors);

// All that a kernel binds but scratch memory.
struct WindowOperands {
  WindowOperands(Builder& b, const DirectProblem& problem);

  // Data as the tile computes with it.
  Expr Prepare(const Expr& stored) const;

  ir::Scalar scalar;
  Address data;
  std::optional<Address> weight;
  Address out;
  std::optional<Expr> zero_point;
  std::optional<EpilogueWriter> epilogue;
};

// A row of the output, and the taps down the window that lie on the image there.
struct WindowLine {
  WindowLine(Builder& b, const DirectProblem& problem, const Expr& its_index);

  Expr index;
  Expr image;
  Expr y;
  Range taps;
};

struct WindowTile {
  // Of the output.
  Expr x;
  int columns;
  Expr channel;
  int64_t channels;
  // Where the tile's first channel lies in a row of the image, and the step from pixel to pixel.
  std::function<Address(const Expr& row)> locate;
  int64_t pixel_stride;
  // The stop that decides which pixels lie in the padding, and which outputs are beyond the row:
  // `x` itself, or a constant for which that is the same. Empty if none are.
  std::optional<Expr> edges_as_at;
  // If not, the taps across are a loop, and edges_as_at must not be a constant.
  bool unrolls_taps = true;
};

void ComputeTile(Builder& b, const DirectProblem& problem, const WindowOperands& operands,
                 const WindowLine& line, const WindowTile& tile);

}  // namespace tiletune
