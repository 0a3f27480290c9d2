// How far a right matmul may be off, and the inputs that it is checked on. matmul.h declares these.

#include <cmath>

#include "kernels/ops/matmul/input_patterns.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {
namespace {

// Rounding errors add up like a random walk, to about 0.3 sqrt(K) roundoffs of a typical sum.
// This many is far out in their tail, yet a fiftieth of what half precision costs at K = 768.
constexpr double kRoundoffsPerRootK = 12;

// What one addition to a sum may lose: a share of it, and anything that is too small.
struct Rounding {
  double roundoff = 0;
  double smallest = 0;
};

Rounding RoundingOf(const DType& dtype, Accuracy accuracy) {
  if (dtype.is_integer()) return {};
  if (dtype.sum == Element::kF32) return {kRoundoff, accuracy.smallest};
  if (accuracy.has_rough_halves) return {2 * kHalfRoundoff, kMinNormalHalf};
  return {kHalfRoundoff, kMinHalf};
}

// Of the products' sizes, without those that have a half below `least`.
std::vector<double> SumSizes(const Matmul& matmul, const Tensors& inputs, double least) {
  Tensors sizes;
  for (const char* name : {"data", "weight"}) {
    const Tensor& given = inputs.at(name);
    Tensor& tensor = sizes[name] = Tensor::Zeros(Element::kF32, given.shape);
    for (size_t i = 0; i < given.size(); ++i) {
      const double size = std::abs(given.At(i));
      tensor.Set(i, given.element == Element::kF16 && size < least ? 0 : size);
    }
  }
  return ReferenceSums(matmul, sizes);
}

// The textbook bound, which holds for any data and any order.
std::vector<double> WorstErrors(const Matmul& matmul, Accuracy accuracy, const Tensors& inputs) {
  const MatmulParams& w = matmul.params();
  std::vector<double> errors(w.batch * w.m * w.n);
  if (w.dtype.is_integer()) return errors;
  const Rounding rounding = RoundingOf(w.dtype, accuracy);
  const std::vector<double> sizes = SumSizes(matmul, inputs, 0);
  const bool may_flush = accuracy.has_rough_halves && w.dtype.weight.element == Element::kF16;
  const std::vector<double> kept = may_flush ? SumSizes(matmul, inputs, kMinNormalHalf) : sizes;
  for (size_t i = 0; i < errors.size(); ++i) {
    // A partial sum may overflow where the whole does not, and a tiny product may be lost.
    const double each = rounding.roundoff * sizes[i] + rounding.smallest;
    errors[i] = sizes[i] > TraitsOf(w.dtype.sum).highest
                    ? HUGE_VAL
                    : static_cast<double>(w.k + 1) * each + (sizes[i] - kept[i]);
  }
  return errors;
}

// The sums of the latest pattern that was asked for, which those that rescale it share.
struct SumCache {
  const InputPattern* pattern = nullptr;
  std::vector<double> sums;
};

}  // namespace

std::vector<float> Matmul::Tolerances(const Tensors& inputs, Accuracy accuracy) const {
  const std::vector<double> sums = ReferenceSums(*this, inputs);
  const std::vector<double> errors = WorstErrors(*this, accuracy, inputs);
  const auto sum_at = [&](size_t i) { return Bounded{sums[i], errors[i]}; };
  return ReferenceOutput(*this, sum_at, inputs, accuracy).tolerances;
}

std::vector<TestVector> Matmul::MakeTestVectors() const {
  const auto all =
      std::make_shared<std::vector<InputPattern>>(ExactPatterns(w_, rows_->is_gathered()));
  all->push_back(RandomPattern(w_));
  const auto cache = std::make_shared<SumCache>();

  std::vector<TestVector> vectors;
  for (const InputPattern* summed = nullptr; const InputPattern& own : *all) {
    if (!own.rescales_previous) summed = &own;
    const auto compute = [this, all, cache, summed, &own](Accuracy accuracy) {
      const std::vector<Operand> operands = Inputs();
      if (cache->pattern != summed)
        *cache = {summed,
                  ReferenceSums(*this, GenerateInputs(operands, summed->patterns), summed->depth)};
      const Rounding rounding = &own == &all->back() ? RoundingOf(w_.dtype, accuracy) : Rounding();
      const double tolerance = kRoundoffsPerRootK * std::sqrt(w_.k) *
                               (rounding.roundoff * TypicalSum(w_, own) + rounding.smallest);
      const double scale = own.TermScale() / summed->TermScale();
      return ReferenceOutput(
          *this, [&](size_t i) { return Bounded{cache->sums[i] * scale, tolerance}; },
          GenerateInputs(std::span(operands).subspan(2), own.patterns), accuracy);
    };
    vectors.push_back({own.name, own.patterns, compute});
  }
  return vectors;
}

}  // namespace tiletune
