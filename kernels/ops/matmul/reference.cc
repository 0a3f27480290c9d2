// A matmul's right sums, by a library. matmul.h declares them.

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "common/arithmetic.h"
#include "common/interrupt.h"
#include "common/parallel.h"
#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {
namespace {

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Operands are widened a block at a time, which bounds the memory and the wait for Ctrl-C.
constexpr int64_t kBlock = 512;

// Some rows and columns of one matrix of a tensor, widened.
struct Block {
  int64_t first_row;
  int64_t first_column;
  int64_t rows;
  int64_t columns;
};

void Widen(const Tensor& tensor, int64_t start, int64_t stride, const Block& block,
           Matrix<double>& into) {
  start += block.first_row * stride + block.first_column;
  if (tensor.element == Element::kF32) {
    const float* const first = reinterpret_cast<const float*>(tensor.bytes.data()) + start;
    into = Eigen::Map<const Matrix<float>, 0, Eigen::OuterStride<>>(
               first, block.rows, block.columns, Eigen::OuterStride<>(stride))
               .cast<double>();
    return;
  }
  into = Matrix<double>::NullaryExpr(block.rows, block.columns, [&](int64_t row, int64_t column) {
    return tensor.At(start + row * stride + column);
  });
}

// Less the zero point, which padding therefore stands for.
void WidenData(const Matmul& matmul, const Tensors& inputs, int64_t batch, const Block& block,
               Matrix<double>& into) {
  const RowReader& rows = matmul.rows();
  const Tensor& data = inputs.at("data");
  const double zero_point = matmul.dtype().is_integer() ? inputs.at(kDataZeroPoint).At(0) : 0;
  const int64_t length = rows.RunLength().fixed();
  if (!rows.is_gathered()) {
    Widen(data, batch * rows.Elements().fixed(), length, block, into);
    if (zero_point != 0) into.array() -= zero_point;
    return;
  }
  into.setZero(block.rows, block.columns);
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t column = 0; column < block.columns;) {
      const int64_t k = block.first_column + column;
      const int64_t run = std::min(length - k % length, block.columns - column);
      if (const std::optional<int64_t> place = rows.Locate(block.first_row + row, k)) {
        const int64_t first = batch * rows.Elements().fixed() + *place;
        for (int64_t i = 0; i < run; ++i) into(row, column + i) = data.At(first + i) - zero_point;
      }
      column += run;
    }
  }
}

// The rows of the block are columns of the output.
void Dequantise(const MatmulParams& w, const Tensors& inputs, const Block& block,
                Matrix<double>& into) {
  const WeightFormat& format = w.dtype.weight;
  const auto code = [&](const Tensor& codes, int64_t row_bytes, int64_t row, int64_t i) {
    const auto byte = static_cast<uint8_t>(codes.bytes[row * row_bytes + i * format.bits / 8]);
    return byte >> i * format.bits % 8 & (2 * format.middle() - 1);
  };
  const Tensor& weight = inputs.at(kWeight);
  const Tensor& scales = inputs.at(kBlockScale);
  const int64_t blocks = BlockCount(w);
  into.resize(block.rows, block.columns);
  for (int64_t row = 0; row < block.rows; ++row) {
    const int64_t n = block.first_row + row;
    for (int64_t first = 0; first < block.columns; first += format.block) {
      const int64_t k = block.first_column + first;
      const double scale = scales.At(n * blocks + k / format.block);
      const int zero = format.has_zero_points ? code(inputs.at(kWeightZeroPoint), ZeroPointBytes(w),
                                                     n, k / format.block)
                                              : format.middle();
      for (int64_t i = 0; i < std::min<int64_t>(format.block, block.columns - first); ++i)
        into(row, first + i) =
            (code(weight, blocks * format.block_bytes(), n, k + i) - zero) * scale;
    }
  }
}

// In floats, as ONNX Runtime does it. A block with an infinity has no scale, and gives NaN.
void QuantiseBlocks(int block, Summands summands, Matrix<double>& data) {
  // In codes. A GPU's division may be that far off.
  constexpr double kTieWidth = 2 * kLargestCode * (kVulkanAccuracy.division + kRoundoff);
  for (int64_t row = 0; row < data.rows(); ++row) {
    for (int64_t first = 0; first < data.cols(); first += block) {
      auto values = data.row(row).segment(first, std::min<int64_t>(block, data.cols() - first));
      const auto largest = static_cast<float>(values.cwiseAbs().maxCoeff());
      const float scale = values.allFinite() ? largest / kLargestCode : NAN;
      const float reciprocal = largest < kLeastQuantised ? 0 : kLargestCode / largest;
      for (double& x : values) {
        const float steps = static_cast<float>(x) * reciprocal;
        const bool is_near_tie = std::abs(steps - std::rint(steps)) > 0.5 - kTieWidth;
        x = double{scale} * (summands != Summands::kDoubts ? std::rint(steps)
                             : is_near_tie                 ? 1
                                                           : 0);
      }
    }
  }
}

void WidenWeight(const MatmulParams& w, const Tensors& inputs, int64_t batch, const Block& block,
                 Matrix<double>& into) {
  if (w.dtype.has_blocks()) return Dequantise(w, inputs, block, into);
  const int64_t start = batch * w.n * w.k;
  if (w.layout == Layout::kNK) return Widen(inputs.at(kWeight), start, w.k, block, into);
  Widen(inputs.at(kWeight), start, w.n,
        {block.first_column, block.first_row, block.columns, block.rows}, into);
  into.transposeInPlace();
}

// Fills in one block of one matrix of the batch.
void SumBlock(const Matmul& matmul, const Tensors& inputs, Interval window, Summands summands,
              int64_t batch, const Block& out, double* sums) {
  const MatmulParams& w = matmul.params();
  const int64_t end = std::min(window.end, w.k);
  Matrix<double> left;
  Matrix<double> right;
  for (int64_t p = window.begin; p < end; p += kBlock) {
    ThrowIfInterrupted();
    const int64_t depth = std::min(kBlock, end - p);
    WidenData(matmul, inputs, batch, {out.first_row, p, out.rows, depth}, left);
    WidenWeight(w, inputs, batch, {out.first_column, p, out.columns, depth}, right);
    if (w.dtype.quantises_data) QuantiseBlocks(w.dtype.weight.block, summands, left);
    for (Matrix<double>* side : {&left, &right}) {
      if (summands != Summands::kProducts) *side = side->cwiseAbs();
      if (!w.dtype.is_bfloat16()) continue;
      for (double& x : side->reshaped<Eigen::RowMajor>())
        x = RoundToBfloat16(static_cast<float>(x));
    }
    Eigen::Map<Matrix<double>>(sums + batch * w.m * w.n, w.m, w.n)
        .block(out.first_row, out.first_column, out.rows, out.columns)
        .noalias() += left * right.transpose();
  }
}

}  // namespace

std::vector<double> Matmul::Sums(const Tensors& inputs, Interval depth, Summands summands) const {
  std::vector<double> sums(w_.batch * w_.m * w_.n);
  const int64_t down = CeilDiv(w_.m, kBlock);
  const int64_t across = CeilDiv(w_.n, kBlock);
  ForEachOnAllCores(w_.batch * down * across, [&](int64_t block) {
    const int64_t i = block / across % down * kBlock;
    const int64_t j = block % across * kBlock;
    SumBlock(*this, inputs, depth, summands, block / (down * across),
             {i, j, std::min(kBlock, w_.m - i), std::min(kBlock, w_.n - j)}, sums.data());
  });
  return sums;
}

}  // namespace tiletune
