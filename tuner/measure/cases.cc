#include "tuner/measure/cases.h"

#include <cmath>

#include "common/hash.h"
#include "tuner/measure/recipes.h"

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

// Those that `inputs` has already are kept.
Tensors Generate(const Workload& w, const Patterns& patterns, Tensors inputs = {}) {
  for (const Operand& input : Inputs(w)) {
    if (inputs.contains(input.name)) continue;
    Tensor& tensor = inputs[input.name] = Tensor::Zeros(input.element, input.shape);
    Fill(std::as_writable_bytes(std::span(tensor.bytes)), input.element, patterns.at(input.name));
  }
  return inputs;
}

std::string AddBlob(std::string_view bytes, Blobs& blobs) {
  return bytes.empty() ? "" : blobs.try_emplace(Hash(bytes), bytes).first->first;
}

fb::CaseT MakeCase(const Workload& w, const Recipe& recipe, const Expected& expected,
                   Blobs& blobs) {
  fb::CaseT test_case{.name = recipe.name};
  for (const Operand& input : Inputs(w))
    test_case.sources.push_back(
        SeededSource(input.name, input.element, recipe.patterns.at(input.name)));
  test_case.expectations.push_back({.buffer = Output(w).name,
                                    .values_blob = AddBlob(expected.values.bytes, blobs),
                                    .tolerances_blob = AddBlob(BytesOf(expected.tolerances), blobs),
                                    .shape = expected.values.shape,
                                    .element = ToWire(expected.values.element)});
  return test_case;
}

// Of the products' sizes, without those that have a half below `least`.
std::vector<double> SumSizes(const Workload& w, const Tensors& inputs, double least) {
  Tensors sizes;
  for (const char* name : {"data", "weight"}) {
    const Tensor& given = inputs.at(name);
    Tensor& tensor = sizes[name] = Tensor::Zeros(Element::kF32, given.shape);
    for (size_t i = 0; i < given.size(); ++i) {
      const double size = std::abs(given.At(i));
      tensor.Set(i, given.element == Element::kF16 && size < least ? 0 : size);
    }
  }
  return ReferenceSums(w, sizes);
}

// The textbook bound, which holds for any data and any order.
std::vector<double> WorstErrors(const Workload& w, Accuracy accuracy, const Tensors& inputs) {
  std::vector<double> errors(w.batch * w.m * w.n);
  if (w.dtype.is_integer()) return errors;
  const Rounding rounding = RoundingOf(w.dtype, accuracy);
  const std::vector<double> sizes = SumSizes(w, inputs, 0);
  const bool may_flush = accuracy.has_rough_halves && w.dtype.weight == Element::kF16;
  const std::vector<double> kept = may_flush ? SumSizes(w, inputs, kMinNormalHalf) : sizes;
  for (size_t i = 0; i < errors.size(); ++i) {
    // A partial sum may overflow where the whole does not, and a tiny product may be lost.
    const double each = rounding.roundoff * sizes[i] + rounding.smallest;
    errors[i] = sizes[i] > TraitsOf(w.dtype.sum).highest
                    ? HUGE_VAL
                    : static_cast<double>(w.k + 1) * each + (sizes[i] - kept[i]);
  }
  return errors;
}

}  // namespace

std::vector<fb::CaseT> ExactCases(const Workload& w, Accuracy accuracy, Blobs& blobs) {
  std::vector<fb::CaseT> cases;
  Tensors inputs;
  std::vector<double> sums;
  double summed_scale = 1;
  for (const Recipe& recipe : ExactRecipes(w)) {
    const double scale = recipe.TermScale();
    std::erase_if(inputs, [&](const auto& input) {
      return !recipe.rescales_previous || (input.first != "data" && input.first != "weight");
    });
    inputs = Generate(w, recipe.patterns, std::move(inputs));
    if (!recipe.rescales_previous) {
      sums = ReferenceSums(w, inputs, recipe.window);
      summed_scale = scale;
    }
    const auto sum_at = [&](size_t i) { return Bounded{sums[i] * scale / summed_scale, 0}; };
    cases.push_back(MakeCase(w, recipe, ReferenceOutput(w, sum_at, inputs, accuracy), blobs));
  }
  return cases;
}

fb::CaseT RandomCase(const Workload& w, Accuracy accuracy, Blobs& blobs) {
  const Recipe recipe = RandomRecipe(w);
  const Tensors inputs = Generate(w, recipe.patterns);
  const std::vector<double> sums = ReferenceSums(w, inputs);
  const Rounding rounding = RoundingOf(w.dtype, accuracy);
  const double tolerance = kRoundoffsPerRootK * std::sqrt(w.k) *
                           (rounding.roundoff * TypicalSum(w, recipe) + rounding.smallest);
  const auto sum_at = [&](size_t i) { return Bounded{sums[i], tolerance}; };
  return MakeCase(w, recipe, ReferenceOutput(w, sum_at, inputs, accuracy), blobs);
}

fb::CaseT UserCase(const Workload& w, Accuracy accuracy, const Tensors& given, Blobs& blobs) {
  Recipe recipe{"the given inputs", RandomRecipe(w).patterns};
  recipe.patterns[kDataZeroPoint] = recipe.patterns[kOutZeroPoint] = {.scale = 0};
  const Tensors inputs = Generate(w, recipe.patterns, given);
  const std::vector<double> sums = ReferenceSums(w, inputs);
  const std::vector<double> errors = WorstErrors(w, accuracy, inputs);
  const auto sum_at = [&](size_t i) { return Bounded{sums[i], errors[i]}; };
  fb::CaseT test_case = MakeCase(w, recipe, ReferenceOutput(w, sum_at, inputs, accuracy), blobs);
  for (fb::SourceT& source : test_case.sources) {
    if (given.contains(source.buffer)) source.blob = AddBlob(given.at(source.buffer).bytes, blobs);
  }
  return test_case;
}

}  // namespace tiletune
