#include "kernels/ops/matmul/reference.h"

#include <Eigen/Core>
#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <limits>
#include <numbers>

#include "common/arithmetic.h"
#include "common/cores.h"
#include "common/error.h"
#include "common/interrupt.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {
namespace {

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Operands are widened a block at a time, which bounds the memory and the wait for Ctrl-C.
constexpr int64_t kBlock = 512;

Bounded Rounded(Bounded x) {
  const bool exact = x.tolerance == 0 && static_cast<float>(x.value) == x.value;
  if (!exact) {
    x.tolerance +=
        kRoundoff * (std::abs(x.value) + x.tolerance) + std::numeric_limits<float>::min();
  }
  return x;
}

// NaN passes through, as it does in the kernels.
Bounded Clamp(Bounded x, double low, double high) {
  const bool surely_clamped = x.value + x.tolerance < low || x.value - x.tolerance > high;
  return {std::clamp(x.value, low, high), surely_clamped ? 0 : x.tolerance};
}

// `slope` bounds the function's derivative.
Bounded Smooth(Bounded x, double value, double slope) {
  const double carried = slope * x.tolerance;
  return Rounded(
      {value, carried + kActivationFloor + kActivationRelativeError * (std::abs(value) + carried)});
}

Bounded Quotient(Bounded x, Accuracy accuracy) {
  return {x.value, x.tolerance + accuracy.division * (std::abs(x.value) + x.tolerance)};
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// A shut gate stops even an infinity.
double Gated(double x, double gate) { return gate == 0 ? 0 : x * gate; }

Bounded Scaled(Bounded x, double factor) {
  return Rounded({x.value * factor, x.tolerance * std::abs(factor)});
}

// What goes with one output. Those that the workload lacks are 0.
struct Operands {
  Bounded bias;
  Bounded residual;
  double scale;
  double out_zero_point;
};

Bounded Apply(const EpilogueStep& step, Bounded x, const Operands& operands, Accuracy accuracy) {
  const double c = step.constant;
  const auto divided = [&](Bounded y) { return Quotient(y, accuracy); };
  switch (step.kind) {
    case StepKind::kBias:
      return Rounded({x.value + operands.bias.value, x.tolerance + operands.bias.tolerance});
    case StepKind::kResidual:
      return Rounded(
          {x.value + operands.residual.value, x.tolerance + operands.residual.tolerance});
    case StepKind::kRelu: return Clamp(x, 0, std::numeric_limits<double>::infinity());
    case StepKind::kRelu6: return Clamp(x, 0, 6);
    case StepKind::kGelu:
      return Rounded({Gated(x.value, std::erfc(-x.value / std::numbers::sqrt2) / 2),
                      1.13 * x.tolerance + kGeluError});
    case StepKind::kSilu: return divided(Smooth(x, Gated(x.value, Sigmoid(x.value)), 1.1));
    case StepKind::kSigmoid: return divided(Smooth(x, Sigmoid(x.value), 0.25));
    case StepKind::kTanh: return divided(Smooth(x, std::tanh(x.value), 1));
    case StepKind::kMul: return Scaled(x, c);
    case StepKind::kDiv: return divided(Rounded({x.value / c, x.tolerance / std::abs(c)}));
    case StepKind::kRequant: break;
  }
  ReportBug("not a step for reals");
}

// Integers wrap round. ONNX's runtimes scale in single precision, so this does too.
Bounded ApplyToInteger(const EpilogueStep& step, double x, const Operands& operands) {
  const auto wrap = [](double sum) -> Bounded {
    return {static_cast<double>(static_cast<int32_t>(static_cast<int64_t>(sum)))};
  };
  if (step.kind == StepKind::kBias) return wrap(x + operands.bias.value);
  if (step.kind == StepKind::kResidual) return wrap(x + operands.residual.value);
  if (step.kind == StepKind::kRelu) return {std::max(x, 0.0)};
  const float scaled = static_cast<float>(x) * static_cast<float>(operands.scale);
  if (std::isnan(scaled)) return {0, HUGE_VAL};
  return {std::rint(scaled) + operands.out_zero_point};
}

// Of the value as it is stored, which is `stored` where the kernel makes no error at all.
double HalfTolerance(Bounded x, double stored, Accuracy accuracy) {
  const double size = std::abs(x.value) + x.tolerance;
  const bool may_flush =
      accuracy.has_rough_halves && size > 0 && std::abs(x.value) - x.tolerance < kMinNormalHalf;
  if (x.tolerance == 0 && !may_flush && (stored == x.value || !accuracy.has_rough_halves)) return 0;
  if (size > TraitsOf(Element::kF16).highest) return HUGE_VAL;
  const double roundoffs = accuracy.has_rough_halves ? 2 : 1;
  return std::abs(stored - x.value) + x.tolerance + roundoffs * kHalfRoundoff * size +
         (may_flush ? kMinNormalHalf : kMinHalf);
}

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

std::vector<double> ReferenceSums(const Matmul& matmul, const Tensors& inputs, Interval depth,
                                  Summands summands) {
  const MatmulParams& w = matmul.params();
  std::vector<double> sums(w.batch * w.m * w.n);
  const int64_t down = CeilDiv(w.m, kBlock);
  const int64_t across = CeilDiv(w.n, kBlock);
  const int64_t blocks = w.batch * down * across;
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t block = next++; block < blocks; block = next++) {
      const int64_t i = block / across % down * kBlock;
      const int64_t j = block % across * kBlock;
      SumBlock(matmul, inputs, depth, summands, block / (down * across),
               {i, j, std::min(kBlock, w.m - i), std::min(kBlock, w.n - j)}, sums.data());
    }
  };
  std::vector<std::future<void>> threads(std::min<int64_t>(blocks, std::ssize(AllowedCores())));
  for (std::future<void>& thread : threads) thread = Async(work);
  for (std::future<void>& thread : threads) thread.get();
  return sums;
}

Expected ReferenceOutput(const Matmul& matmul, const std::function<Bounded(size_t)>& sum_at,
                         const Tensors& inputs, Accuracy accuracy) {
  const MatmulParams& w = matmul.params();
  Require(!w.epilogue.formula, "a model's formula is checked by way of the model");
  const auto reader = [&](const char* name) {
    const Tensor* const tensor = inputs.contains(name) ? &inputs.at(name) : nullptr;
    return [tensor](size_t i) { return tensor == nullptr ? 0 : tensor->At(i); };
  };
  const auto bias = reader("bias");
  const auto residual = reader("residual");
  const auto scale = reader(w.dtype.has_blocks() ? "" : "scale");
  const double out_zero_point = reader("out_zero_point")(0);
  const bool may_flush = accuracy.has_rough_halves && w.dtype.result() == Element::kF16;
  const auto addend = [&](double value) {
    return Bounded{value, may_flush && std::abs(value) < kMinNormalHalf ? std::abs(value) : 0};
  };

  const Operand out = matmul.Output();
  const size_t size = ElementCount(out.shape);
  Expected expected{Tensor::Zeros(out.element, out.shape), std::vector<float>(size)};
  for (size_t i = 0; i < size; ++i) {
    const size_t column = i % w.n;
    const Operands operands{addend(bias(column)), addend(residual(i)), scale(column),
                            out_zero_point};
    Bounded x = w.dtype.weight.is_scaled ? Scaled(sum_at(i), operands.scale) : sum_at(i);
    for (const EpilogueStep& step : w.epilogue.steps) {
      x = w.dtype.is_integer() ? ApplyToInteger(step, x.value, operands)
                               : Apply(step, x, operands, accuracy);
      // The reciprocal is rounded as well as the product, and so even a whole quotient may be off.
      if (UsesReciprocal(step, w.epilogue.is_strict, w.dtype) && !IsPowerOfTwo(step.constant))
        x.tolerance += 2 * kRoundoff * (std::abs(x.value) + x.tolerance);
    }
    expected.values.Set(i, x.value);
    // An infinity or a NaN must be matched.
    if (!std::isfinite(x.value)) continue;
    // The reference itself is rounded to go over the wire.
    if (out.element == Element::kF32) x = Rounded(x);
    if (out.element == Element::kF16)
      x.tolerance = HalfTolerance(x, expected.values.At(i), accuracy);
    expected.tolerances[i] = static_cast<float>(x.tolerance);
  }
  if (std::ranges::all_of(expected.tolerances, [](float t) { return t == 0; })) {
    expected.tolerances = {};
  }
  return expected;
}

Tensor Matmul::Reference(const Tensors& inputs) const {
  const std::vector<double> sums = ReferenceSums(*this, inputs);
  return ReferenceOutput(*this, [&](size_t i) { return Bounded{sums[i]}; }, inputs).values;
}

}  // namespace tiletune
