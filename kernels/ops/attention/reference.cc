// The right result of attention, in double precision, and the inputs that it is checked on.
// attention.h declares these.

#include <Eigen/Core>
#include <cmath>

#include "common/arithmetic.h"
#include "common/error.h"
#include "common/parallel.h"
#include "kernels/ops/attention/attention.h"
#include "kernels/ops/sums/reference_epilogue.h"

namespace tiletune {
namespace {

using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int64_t kQueriesAtOnce = 256;
constexpr double kBfloat16Roundoff = 0x1p-8;

// How many roundings of a sum's terms it may be off by.
struct Slack {
  double of_score;
  double of_blend;
  // As a share of each weight.
  double of_weights;
};

int64_t OffsetIn(const HeadStrides& s, int64_t batch, int64_t head, int64_t position) {
  return batch * s.batch.fixed() + head * s.head.fixed() + position * s.position.fixed();
}

Rows ReadHead(const Tensor& tensor, const HeadStrides& strides, int64_t first, int64_t count,
              bool is_rounded) {
  return Rows::NullaryExpr(count, tensor.shape.back(), [&](int64_t row, int64_t i) -> double {
    const double x = tensor.At(first + row * strides.position.fixed() + i);
    return is_rounded ? RoundToBfloat16(static_cast<float>(x)) : x;
  });
}

// The first `seen` of a row of scores become weights, and the rest zeros.
void TakeSoftmax(Eigen::Ref<Eigen::RowVectorXd> row, int64_t seen, SoftmaxKind kind) {
  row.tail(row.size() - seen).setConstant(-HUGE_VAL);
  const double top = row.maxCoeff<Eigen::PropagateNaN>();
  for (double& score : row) score = std::exp(score - top);
  row /= row.sum();
  const bool is_zeroed = kind == SoftmaxKind::kNoNan
                             ? !std::isfinite(top)
                             : kind == SoftmaxKind::kSafe && top == -HUGE_VAL;
  if (is_zeroed) row.setZero();
}

Expected Attend(const Attention& attention, const Tensors& inputs, const Slack& slack,
                Accuracy accuracy) {
  const AttentionParams& w = attention.params();
  Require(!w.formula, "a model's formula is checked by way of the model");
  const AttentionSizes s = AttentionSizes::Of(w);
  const Operand out = attention.Output();
  Expected expected{Tensor::Zeros(out.element, out.shape),
                    std::vector<float>(ElementCount(out.shape))};
  const double scale = 1 / std::sqrt(w.d);
  const bool may_flush = accuracy.has_rough_halves && w.dtype.weight.element == Element::kF16;
  const double least = may_flush ? kMinNormalHalf : std::numeric_limits<float>::min();
  const int64_t blocks = CeilDiv(w.q, kQueriesAtOnce);
  ForEachOnAllCores(w.batch * w.heads * blocks, [&](int64_t index) {
    const int64_t batch = index / blocks / w.heads;
    const int64_t head = index / blocks % w.heads;
    const int64_t first = index % blocks * kQueriesAtOnce;
    const auto read = [&](const char* name, const HeadStrides& strides, int64_t its_head,
                          Interval rows) {
      return ReadHead(inputs.at(name), strides, OffsetIn(strides, batch, its_head, rows.begin),
                      rows.size(), w.dtype.is_bfloat16());
    };
    const Rows queries =
        read("query", s.query, head, {first, std::min(first + kQueriesAtOnce, w.q)});
    const Rows keys = read("key", s.key, head / w.sharers(), {0, w.kv});
    const Rows values = read("value", s.value, head / w.sharers(), {0, w.kv});
    Rows weights = queries * keys.transpose() * scale;
    for (int64_t i = 0; i < weights.rows(); ++i)
      TakeSoftmax(weights.row(i),
                  w.is_causal ? std::max<int64_t>(first + i + w.kv - w.q + 1, 0) : w.kv, w.softmax);
    const Rows blend = weights * values;

    // An error in a score moves its weight by that share, and the sum of the weights as much again.
    const double longest_key = keys.rowwise().norm().maxCoeff();
    const Eigen::RowVectorXd largest = values.cwiseAbs().colwise().maxCoeff();
    for (int64_t i = 0; i < blend.rows(); ++i) {
      const double score = scale * queries.row(i).norm() * longest_key;
      const double share = 2 * (kRoundoff * slack.of_score * score + slack.of_weights) +
                           kRoundoff * slack.of_blend + accuracy.division;
      for (int64_t j = 0; j < w.dv; ++j) {
        const int64_t at = OffsetIn(s.out, batch, head, first + i) + j;
        expected.values.Set(at, blend(i, j));
        if (!std::isfinite(blend(i, j))) continue;
        const Bounded x{blend(i, j), std::isfinite(share)
                                         ? share * largest(j) + least * slack.of_blend
                                         : HUGE_VAL};
        expected.tolerances[at] = static_cast<float>(
            out.element == Element::kF16 ? HalfTolerance(x, expected.values.At(at), accuracy)
                                         : x.tolerance);
      }
    }
  });
  return expected;
}

// The exponential and the division take a few roundings.
constexpr double kOtherRoundings = 16;

}  // namespace

Tensor Attention::Reference(const Tensors& inputs) const {
  return Attend(*this, inputs, {}, {}).values;
}

std::vector<float> Attention::Tolerances(const Tensors& inputs, Accuracy accuracy) const {
  const Slack worst{static_cast<double>(w_.d) + kOtherRoundings,
                    2 * static_cast<double>(w_.kv) + kOtherRoundings,
                    w_.dtype.is_bfloat16() ? kBfloat16Roundoff : 0};
  return Attend(*this, inputs, worst, accuracy).tolerances;
}

// With equal scores, one key that is dropped or doubled shows among any number. With large ones, a
// few keys have all the weight, so that one wrong term of a score shows.
std::vector<TestVector> Attention::MakeTestVectors() const {
  const Slack usual{std::sqrt(w_.d) + kOtherRoundings, 4 * std::sqrt(w_.kv) + kOtherRoundings,
                    w_.dtype.is_bfloat16() ? kBfloat16Roundoff / 2 : 0};
  const auto make = [&](const char* name, const Pattern& query, uint32_t max_integer,
                        const Slack& slack) {
    const Patterns patterns = {{"query", query},
                               {"key", {.seed = 2, .max_integer = max_integer}},
                               {"value", {.seed = 3, .max_integer = max_integer}}};
    return TestVector{name, patterns, [=, this](Accuracy accuracy) {
                        return Attend(*this, GenerateInputs(Inputs(), patterns), slack, accuracy);
                      }};
  };
  return {make("equal scores", {.scale = 0}, 3, {0, kOtherRoundings, 0}),
          make("large scores", {.seed = 1, .max_integer = 3}, 3, usual),
          make("random reals", {.seed = 1, .scale = 2}, 0, usual)};
}

}  // namespace tiletune
