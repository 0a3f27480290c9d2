// How far a right matmul may be off, and the inputs that it is checked on. matmul.h declares these.

#include <cmath>
#include <limits>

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
  // The instructions flush denormals, and ARM's round to an odd result.
  if (dtype.is_bfloat16()) return {2 * kRoundoff, std::numeric_limits<float>::min()};
  if (dtype.sum == Element::kF32) return {kRoundoff, accuracy.smallest};
  if (accuracy.has_rough_halves) return {2 * kHalfRoundoff, kMinNormalHalf};
  return {kHalfRoundoff, kMinHalf};
}

// Of the products' sizes, without those that have a half below `least`.
std::vector<double> SumSizes(const Matmul& matmul, const Tensors& inputs, double least) {
  if (matmul.dtype().has_blocks())
    return ReferenceSums(matmul, inputs, {0, INT64_MAX}, Summands::kSizes);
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

// What a device that does not divide exactly may add to each sum, by rounding data the other way.
std::vector<double> SumDoubts(const Matmul& matmul, const Tensors& inputs, Accuracy accuracy) {
  if (!matmul.dtype().quantises_data || accuracy.division == 0)
    return std::vector<double>(ElementCount(matmul.Output().shape));
  return ReferenceSums(matmul, inputs, {0, INT64_MAX}, Summands::kDoubts);
}

// The textbook bound, which holds for any data and any order.
std::vector<double> WorstErrors(const Matmul& matmul, Accuracy accuracy, const Tensors& inputs) {
  const MatmulParams& w = matmul.params();
  std::vector<double> errors = SumDoubts(matmul, inputs, accuracy);
  if (w.dtype.is_integer()) return errors;
  const Rounding rounding = RoundingOf(w.dtype, accuracy);
  const std::vector<double> sizes = SumSizes(matmul, inputs, 0);
  // Scales are divided out and multiplied back in.
  const auto roundings = static_cast<double>(w.k + (w.dtype.has_blocks() ? 10 : 1));
  const bool may_flush = accuracy.has_rough_halves && w.dtype.weight.element == Element::kF16;
  const std::vector<double> kept = may_flush ? SumSizes(matmul, inputs, kMinNormalHalf) : sizes;
  for (size_t i = 0; i < errors.size(); ++i) {
    // A partial sum may overflow where the whole does not, and a tiny product may be lost.
    const double each = rounding.roundoff * sizes[i] + rounding.smallest;
    errors[i] += sizes[i] > TraitsOf(w.dtype.sum).highest ? HUGE_VAL
                                                          : roundings * each + (sizes[i] - kept[i]);
  }
  return errors;
}

// The sums of the latest pattern that was asked for, which those that rescale it share.
struct SumCache {
  const InputPattern* pattern = nullptr;
  std::vector<double> sums;
  std::vector<double> doubts;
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
      if (cache->pattern != summed) {
        const Tensors inputs = GenerateInputs(operands, summed->patterns);
        *cache = {summed, ReferenceSums(*this, inputs, summed->depth),
                  SumDoubts(*this, inputs, accuracy)};
      }
      const bool is_exact = &own != &all->back() && !w_.dtype.quantises_data;
      const Rounding rounding = is_exact ? Rounding() : RoundingOf(w_.dtype, accuracy);
      const int64_t depth = std::min(w_.k, own.depth.size());
      // A block of bytes is summed exactly, and then scaled twice.
      const int64_t roundings =
          w_.dtype.quantises_data ? CeilDiv(depth, w_.dtype.weight.block) + 16 : depth;
      const double tolerance = kRoundoffsPerRootK * std::sqrt(roundings) *
                               (rounding.roundoff * TypicalSum(w_, own) + rounding.smallest);
      const double scale = own.TermScale() / summed->TermScale();
      return ReferenceOutput(
          *this,
          [&](size_t i) {
            return Bounded{cache->sums[i] * scale, tolerance + cache->doubts[i] * std::abs(scale)};
          },
          GenerateInputs(std::span(operands).subspan(2), own.patterns), accuracy);
    };
    vectors.push_back({own.name, own.patterns, compute});
  }
  return vectors;
}

}  // namespace tiletune
