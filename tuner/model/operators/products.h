// Matrix products and convolutions, for the plain operators and the quantised ones alike. Those
// that have a generator become workloads, and the rest are reductions.
#pragma once

#include "kernels/ops/conv/conv.h"
#include "tuner/model/operators/windows.h"

namespace tiletune::model {

struct Factor {
  Array values;
  // Only for 8-bit integers. It broadcasts to the values.
  std::optional<Array> zero_point;

  // An element less its zero point. A byte becomes an int32.
  Term operator()(const Terms& at) const;

  // Of a sum of products.
  Element SumType() const;
};

// Sums of halves are floats. This gives them the type of the node's first input again.
Array AsResult(Op& op, const Array& sums);

// The largest bias that an int32 has room for, beside any sum of so many products of bytes.
constexpr int64_t RoomForBias(int64_t depth) { return INT32_MAX - depth * 255 * 255; }

// Whether a workload can have these types, and so long a sum.
bool HasGenerator(const Factor& data, const Factor& weight, const Size& depth);

// As MatmulParams, with sizes that may be open.
struct Product {
  bool packs_ahead = false;
  Size m;
  Size n;
  Size k;
  Size batch = 1;
  Layout layout = Layout::kNK;
  DType dtype;
  // Set for a direct convolution, whose weight is [k,n].
  std::optional<int64_t> direct_groups;
};

// The sums, of shape [batch, m, n]. The values are in the workload's order, and the weight's zero
// point broadcasts to the sums. The type is set here. With a window, it is a convolution.
Array Multiply(Op& op, Product w, const Factor& data, const Factor& weight,
               const std::optional<OpenWindow>& window = std::nullopt);

// As NumPy's matmul.
Array MatMul(Op& op, const Factor& a, const Factor& b);

// By a direct convolution, for one or two axes and the weights that a DirectConv can have.
Array ConvolveDirectly(Op& op, const WindowAxes& axes, int64_t groups, const Factor& image,
                       const Factor& weight);

Arrays Einsum(Op& op);
// With the node's attributes, and no bias.
Array Convolve(Op& op, const Factor& image, const Factor& weight);

}  // namespace tiletune::model
