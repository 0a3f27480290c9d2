#include "kernels/ops/sums/sum_of_products.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "common/error.h"
#include "kernels/ops/sums/input_patterns.h"
#include "kernels/ops/sums/reference_epilogue.h"

namespace tiletune {
namespace {

constexpr double kMaxElements = 0x1p40;

void CheckLimits(const MatmulParams& w) {
  CheckSteps(w.epilogue.steps, w.dtype);
  if (w.dtype.is_integer() && w.k > kMaxIntegerDepth) {
    throw InputError(
        "k={} could overflow the int32 sums of dtype={}; cut it into parts of at most {}", w.k,
        w.dtype.name, kMaxIntegerDepth);
  }
  if (w.dtype.has_blocks() && (!w.packs_ahead || w.batch > 1 || w.layout != Layout::kNK)) {
    throw InputError("dtype={} is for packed_dense, with no batch and no layout; use that",
                     w.dtype.name);
  }
  const auto elements = [&](int64_t rows, int64_t columns) {
    return static_cast<double>(w.batch) * static_cast<double>(rows) * static_cast<double>(columns);
  };
  const double largest = std::max({elements(w.m, w.k), elements(w.n, w.k), elements(w.m, w.n)});
  const std::string shape = fmt::format("m={},n={},k={}", w.m, w.n, w.k) +
                            (w.batch > 1 ? fmt::format(",batch={}", w.batch) : "");
  if (largest > kMaxElements) {
    throw InputError(
        "{} has a tensor of {:.2g} values, beyond any device's memory; use a smaller shape", shape,
        largest);
  }
  if (std::max({w.m, w.n, w.k, w.batch}) > kMaxExtent)
    throw InputError("{} has a size above {}; use a smaller shape", shape, kMaxExtent);
}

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
std::vector<double> SumSizes(const SumOfProducts& operation, const Tensors& inputs, double least) {
  if (operation.dtype().has_blocks())
    return operation.Sums(inputs, {0, INT64_MAX}, Summands::kSizes);
  Tensors sizes;
  for (const char* name : {"data", "weight"}) {
    const Tensor& given = inputs.at(name);
    Tensor& tensor = sizes[name] = Tensor::Zeros(Element::kF32, given.shape);
    for (size_t i = 0; i < given.size(); ++i) {
      const double size = std::abs(given.At(i));
      tensor.Set(i, given.element == Element::kF16 && size < least ? 0 : size);
    }
  }
  return operation.Sums(sizes);
}

// What a device that does not divide exactly may add to each sum, by rounding data the other way.
std::vector<double> SumDoubts(const SumOfProducts& operation, const Tensors& inputs,
                              Accuracy accuracy) {
  if (!operation.dtype().quantises_data || accuracy.division == 0)
    return std::vector<double>(ElementCount(operation.Output().shape));
  return operation.Sums(inputs, {0, INT64_MAX}, Summands::kDoubts);
}

// The textbook bound, which holds for any data and any order.
std::vector<double> WorstErrors(const SumOfProducts& operation, Accuracy accuracy,
                                const Tensors& inputs) {
  const MatmulParams& w = operation.params();
  std::vector<double> errors = SumDoubts(operation, inputs, accuracy);
  if (w.dtype.is_integer()) return errors;
  const Rounding rounding = RoundingOf(w.dtype, accuracy);
  const std::vector<double> sizes = SumSizes(operation, inputs, 0);
  // Scales are divided out and multiplied back in.
  const auto roundings = static_cast<double>(w.k + (w.dtype.has_blocks() ? 10 : 1));
  const bool may_flush = accuracy.has_rough_halves && w.dtype.weight.element == Element::kF16;
  const std::vector<double> kept = may_flush ? SumSizes(operation, inputs, kMinNormalHalf) : sizes;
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

SumOfProducts::SumOfProducts(MatmulParams params) : w_(std::move(params)) { CheckLimits(w_); }

double SumOfProducts::Flops() const {
  return 2 * static_cast<double>(w_.batch * w_.m * w_.n) * static_cast<double>(w_.k);
}

std::vector<Operand> SumOfProducts::LaterInputs() const {
  std::vector<Operand> inputs;
  if (w_.dtype.is_integer()) inputs.push_back({kDataZeroPoint, w_.dtype.data});
  // By Indexing.
  const std::array<Shape, 4> shapes = {Shape(), Batched({w_.m}), {w_.n}, Output().shape};
  for (const Term& read : OperandsOf(TermOf(w_.epilogue, w_.dtype)))
    inputs.push_back(
        {OperandName(read), read.element(), shapes[static_cast<int>(IndexingOf(read))]});
  return inputs;
}

std::map<std::string, Interval> SumOfProducts::EpilogueParts(Interval rows) const {
  const Interval of_matrices = rows * (w_.batch * w_.m / Rows());
  std::map<std::string, Interval> parts;
  for (const Term& read : OperandsOf(TermOf(w_.epilogue, w_.dtype))) {
    if (IndexingOf(read) == Indexing::kByRow) parts[OperandName(read)] = of_matrices;
    if (IndexingOf(read) == Indexing::kByElement) parts[OperandName(read)] = of_matrices * w_.n;
  }
  return parts;
}

Shape SumOfProducts::Batched(Shape shape) const {
  if (w_.batch != 1) shape.insert(shape.begin(), w_.batch);
  return shape;
}

Tensor SumOfProducts::Reference(const Tensors& inputs) const {
  const std::vector<double> sums = Sums(inputs);
  return ReferenceOutput(*this, [&](size_t i) { return Bounded{sums[i]}; }, inputs).values;
}

std::vector<float> SumOfProducts::Tolerances(const Tensors& inputs, Accuracy accuracy) const {
  const std::vector<double> sums = Sums(inputs);
  const std::vector<double> errors = WorstErrors(*this, accuracy, inputs);
  const auto sum_at = [&](size_t i) { return Bounded{sums[i], errors[i]}; };
  return ReferenceOutput(*this, sum_at, inputs, accuracy).tolerances;
}

std::vector<TestVector> SumOfProducts::MakeTestVectors() const {
  const auto all = std::make_shared<std::vector<InputPattern>>(ExactPatterns(w_, depth_axis()));
  all->push_back(RandomPattern(w_));
  const auto cache = std::make_shared<SumCache>();

  std::vector<TestVector> vectors;
  for (const InputPattern* summed = nullptr; const InputPattern& own : *all) {
    if (!own.rescales_previous) summed = &own;
    const auto compute = [this, all, cache, summed, &own](Accuracy accuracy) {
      const std::vector<Operand> operands = Inputs();
      if (cache->pattern != summed) {
        const Tensors inputs = GenerateInputs(operands, summed->patterns);
        *cache = {summed, Sums(inputs, summed->depth), SumDoubts(*this, inputs, accuracy)};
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
