#include "tuner/search/knob_features.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>

#include "common/text.h"

namespace tiletune {
namespace {

constexpr FeatureKind kPlace{.usual_weight = 0.5};
constexpr FeatureKind kPowerOfTwo{.usual_weight = 0.05};
constexpr FeatureKind kAlignment{.usual_weight = 0.05};
constexpr FeatureKind kWhichNumber{.is_categorical = true, .usual_weight = 0.02};
constexpr FeatureKind kWhichChoice{.is_categorical = true, .usual_weight = 0.15};
constexpr int kMostAlignmentBits = 6;

// For each factor from the innermost, what each value has. Empty if any value is a true word.
std::vector<std::vector<double>> NumbersOf(const Knob& knob) {
  std::vector<std::vector<double>> numbers(std::max<size_t>(knob.meanings.size(), 1));
  for (const Value& value : knob.values) {
    const auto* const factors = std::get_if<Factors>(&value);
    const std::optional<double> real = factors == nullptr ? ParseReal(Spell(value)) : 1;
    if (!real) return {};
    for (size_t i = 0; i < numbers.size(); ++i) {
      const bool has_factor = factors != nullptr && i < factors->size();
      numbers[i].push_back(has_factor ? static_cast<double>(factors->at(factors->size() - 1 - i))
                                      : *real);
    }
  }
  return numbers;
}

}  // namespace

KnobFeatures::KnobFeatures(const Space& space) {
  for (size_t knob = 0; knob < space.knobs.size(); ++knob) {
    std::vector<float> indices(space.knobs[knob].values.size());
    std::iota(indices.begin(), indices.end(), 0);
    const auto numbers =
        indices.size() > 2 ? NumbersOf(space.knobs[knob]) : std::vector<std::vector<double>>();
    Add(knob, indices, numbers.empty() ? kWhichChoice : kWhichNumber);
    for (const std::vector<double>& of_factor : numbers) AddNumber(knob, of_factor);
  }
}

Features KnobFeatures::Of(const Point& point) const {
  Features features;
  features.reserve(columns_.size());
  for (const auto& [knob, column] : columns_) features.push_back(column[point[knob]]);
  return features;
}

void KnobFeatures::Add(size_t knob, std::vector<float> column, FeatureKind kind) {
  const auto [least, most] = std::ranges::minmax(column);
  if (least == most) return;
  if (!kind.is_categorical) {
    for (float& value : column) value = (value - least) / (most - least);
  }
  kinds_.push_back(kind);
  columns_.emplace_back(knob, std::move(column));
}

// Sizes count by their ratios.
void KnobFeatures::AddNumber(size_t knob, const std::vector<double>& numbers) {
  const double least = std::ranges::min(numbers);
  std::vector<float> places;
  std::vector<float> powers;
  std::vector<float> alignments;
  for (const double number : numbers) {
    places.push_back(static_cast<float>(least > 0 ? std::log(number) : std::asinh(number)));
    const auto whole = static_cast<uint32_t>(std::clamp<double>(number, 1, UINT32_MAX));
    powers.push_back(std::has_single_bit(whole) ? 1 : 0);
    alignments.push_back(static_cast<float>(std::min(std::countr_zero(whole), kMostAlignmentBits)));
  }
  Add(knob, places, kPlace);
  if (std::ranges::count(powers, 0) == 0) return;
  Add(knob, powers, kPowerOfTwo);
  Add(knob, alignments, kAlignment);
}

}  // namespace tiletune
