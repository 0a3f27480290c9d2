#include "kernels/ops/sums/input_patterns.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"

namespace tiletune {
namespace {

// Half of what a float holds exactly, and of what a half does, which leaves room for a bias and a
// residual.
constexpr int64_t kExactSum = 1 << 23;
constexpr int64_t kExactHalfSum = 1 << 10;
constexpr int64_t kLargestInteger = 7;

// So many terms of 1 or -1 stay within a half's exact sums by eight standard deviations, and within
// a byte by five.
constexpr int64_t kMaxHalfTerms = 16384;
constexpr int64_t kMaxByteTerms = 512;

// With so many products of codes, the sums stay exact by eight standard deviations. Data that is
// quantised is never exact, but one wrong code then stands out from the rounding.
constexpr int64_t kMaxBlockTerms = 1 << 18;
constexpr int64_t kMaxQuantisedTerms = 1 << 13;

float PowerOfTwoBelow(double x) { return std::ldexp(1.0F, std::ilogb(x)); }

// How a step can hide an error in its argument.
struct Blindness {
  bool to_negatives = false;
  // It is flat, or no longer curved, beyond this size. 0 if it never is.
  double beyond = 0;
};

Blindness BlindnessOf(const EpilogueStep& step) {
  switch (step.kind) {
    case StepKind::kBias:
    case StepKind::kResidual:
    case StepKind::kMul:
    case StepKind::kDiv:
    // The patterns for integers choose scales at which it hides nothing.
    case StepKind::kRequant: return {};
    case StepKind::kRelu: return {true};
    case StepKind::kRelu6:
    case StepKind::kGelu:
    case StepKind::kSilu: return {true, 6};
    case StepKind::kSigmoid: return {false, 4};
    case StepKind::kTanh: return {false, 2};
  }
  ReportBug("unknown epilogue step");
}

bool HidesNegatives(const MatmulParams& w) {
  return std::ranges::any_of(w.epilogue.steps, &Blindness::to_negatives, BlindnessOf);
}

// The scale of the data at which sums of size `reach` stay where every step responds to them.
float ResponsiveScale(const MatmulParams& w, double reach) {
  double gain = 1;
  double max_gain = 1;
  double excess = 0;
  for (const EpilogueStep& step : w.epilogue.steps) {
    max_gain = std::max(max_gain, gain *= Gain(step));
    const double range = BlindnessOf(step).beyond;
    if (range > 0) excess = std::max(excess, reach * gain / range);
  }
  const double scale = excess == 0 ? 1 : 1 / excess;
  if (w.dtype.data != Element::kF16) return PowerOfTwoBelow(scale);
  // Halves would otherwise overflow, in the sums or in the output.
  return PowerOfTwoBelow(std::min({scale, 32 / max_gain, 1.0}));
}

// From one to two times a power of two.
Pattern RandomScales(double least) {
  const float unit = PowerOfTwoBelow(least);
  return {.seed = 20, .scale = unit / 2, .offset = 1.5F * unit};
}

constexpr Pattern kRandomBytes{.seed = 2, .scale = 128};

// Every code, and scales at which the weights are about as large as the data.
Patterns BlockPatterns(const WeightFormat& format, uint32_t max_integer) {
  const float unit =
      PowerOfTwoBelow(std::max(max_integer, 1U)) / 2 / static_cast<float>(format.middle());
  return {{kWeight, {.seed = 2, .scale = 128, .offset = 127.5}},
          {kWeightZeroPoint, {.seed = 21, .scale = 128, .offset = 127.5}},
          {kBlockScale, max_integer == 0 ? RandomScales(unit)
                                         : Pattern{.seed = 20, .max_integer = 4, .scale = unit}}};
}

// Scaling the data scales everything before the first clamp, as each operand keeps in step with
// the sum that it is added to, and so cannot drown it.
Patterns RealPatterns(const MatmulParams& w, Pattern data) {
  Patterns patterns = {{"weight", {.seed = 2, .max_integer = data.max_integer}}};
  if (w.dtype.has_blocks()) {
    patterns = BlockPatterns(w.dtype.weight, data.max_integer);
  } else if (w.dtype.weight.is_scaled && data.max_integer == 0) {
    patterns = {{"weight", kRandomBytes}, {"scale", RandomScales(1.0 / 256)}};
  } else if (w.dtype.weight.is_scaled) {
    patterns["scale"] = {.seed = 20, .max_integer = 4, .scale = 0.25};
  }
  double gain = 1;
  for (const EpilogueStep& step : w.epilogue.steps) {
    gain *= Gain(step);
    if (step.kind != StepKind::kBias && step.kind != StepKind::kResidual) continue;
    patterns[std::string(Name(step.kind))] = {.seed = 3 + static_cast<uint64_t>(step.kind),
                                              .max_integer = data.max_integer,
                                              .scale = data.scale * PowerOfTwoBelow(gain)};
  }
  // Any smaller, and many halves would be denormal.
  constexpr float kMinHalfScale = 0x1p-8;
  if (w.dtype.data == Element::kF16 && std::abs(data.scale) < kMinHalfScale) {
    patterns["weight"].scale = std::abs(data.scale) / kMinHalfScale;
    data.scale = std::copysign(kMinHalfScale, data.scale);
  }
  data.seed = 1;
  patterns["data"] = data;
  return patterns;
}

// Data that is zero outside each window of so many terms in turn.
std::vector<std::pair<Pattern, Interval>> Windows(const MatmulParams& w, int64_t terms,
                                                  Pattern data) {
  if (terms >= w.k) return {{data, {0, w.k}}};
  std::vector<std::pair<Pattern, Interval>> windows;
  for (int64_t first = 0; first < w.k; first += terms) {
    data.period = w.k;
    data.window_begin = first;
    data.window_end = first + terms;
    windows.emplace_back(data, Interval{first, first + terms});
  }
  return windows;
}

double MeanSquare(int64_t largest) {
  return static_cast<double>((largest + 1) * (2 * largest + 1)) / 6;
}

int64_t MostExactTerms(const DType& dtype) {
  if (dtype.has_blocks()) return dtype.quantises_data ? kMaxQuantisedTerms : kMaxBlockTerms;
  return dtype.data == Element::kF16 ? kMaxHalfTerms : kExactSum;
}

std::vector<InputPattern> ExactRealPatterns(const MatmulParams& w) {
  const bool has_halves = w.dtype.data == Element::kF16;
  const int64_t terms = std::min(w.k, MostExactTerms(w.dtype));
  const auto is_exact = [&](int64_t largest) {
    if (w.dtype.quantises_data) return largest == 1;
    return has_halves ? 8 * std::sqrt(terms) * MeanSquare(largest) <= kExactHalfSum
                      : terms * largest * largest <= kExactSum;
  };
  int64_t largest = kLargestInteger;
  while (!is_exact(largest)) --largest;
  const float scale =
      ResponsiveScale(w, 5 * std::sqrt(terms) * MeanSquare(largest) + 2 * kLargestInteger);

  std::vector<std::pair<const char*, float>> variants = {{"small integers", 1}};
  if (HidesNegatives(w)) variants.emplace_back("negated integers", -1);
  if (std::ranges::any_of(w.epilogue.steps, [](Blindness b) { return b.beyond > 0; }, BlindnessOf))
    variants.emplace_back("large integers", 32);

  std::vector<InputPattern> all;
  for (auto [data, window] : Windows(w, terms, {.max_integer = static_cast<uint32_t>(largest)})) {
    for (const auto& [name, factor] : variants) {
      data.scale = scale * factor;
      all.push_back({name, RealPatterns(w, data), window, factor != 1});
    }
  }
  return all;
}

// The middle of the data's range.
float Middle(const MatmulParams& w) { return w.dtype.data == Element::kU8 ? 128 : 0; }

Pattern Constant(float value) { return {.scale = 0, .offset = value}; }

// The zero point is counted from the middle. `reach` is the size of a bias and a residual, which
// are negated along with the sums.
Patterns IntegerPatterns(const MatmulParams& w, const Pattern& data, float zero_point,
                         const Pattern& weight, double reach, const Pattern& scale) {
  const auto largest = static_cast<uint32_t>(reach);
  const float sign = std::copysign(1.0F, data.scale * weight.scale);
  return {{"data", data},
          {kDataZeroPoint, Constant(Middle(w) + zero_point)},
          {"weight", weight},
          {"bias", {.seed = 3, .max_integer = largest, .scale = sign}},
          {"residual", {.seed = 4, .max_integer = largest, .scale = sign}},
          {"scale", scale},
          // Odd, so that to round after adding it is an error. And far from poison.
          {"out_zero_point", Constant(Middle(w) - 7)}};
}

// With scales at which a few outputs saturate.
Patterns FullRangePatterns(const MatmulParams& w, const Pattern& data, float zero_point,
                           const Pattern& weight, double typical_term) {
  const double typical_sum = std::sqrt(w.k) * typical_term;
  return IntegerPatterns(w, data, zero_point, weight, typical_sum / 4,
                         RandomScales(50 / typical_sum));
}

std::vector<InputPattern> ExactIntegerPatterns(const MatmulParams& w) {
  std::vector<InputPattern> all;
  // So large that each value saturates, to one end of its range or the other.
  constexpr float kBeyond = 1024;
  const auto add_extremes = [&](const char* name, float weight_size) {
    const Pattern data{.seed = 1, .max_integer = 1, .scale = kBeyond};
    const Pattern weight{.seed = 2, .max_integer = 1, .scale = weight_size};
    all.push_back({name, FullRangePatterns(w, data, -27, weight, 128 * 128)});
  };
  add_extremes("extreme bytes", kBeyond);
  if (OutputElement(w) == Element::kI32) {
    if (!HidesNegatives(w)) return all;
    // -128 has no opposite.
    add_extremes("large bytes", 127);
    add_extremes("negated large bytes", -127);
    return all;
  }

  // Only a term that is a whole step of the output shows there, and few of those fit.
  constexpr float kZeroPoint = 3;
  const Pattern units{.seed = 1, .max_integer = 1, .offset = Middle(w) + kZeroPoint};
  for (auto [data, window] : Windows(w, kMaxByteTerms, units)) {
    const auto add = [&](const char* name, const Pattern& scale, bool rescales) {
      all.push_back({name,
                     IntegerPatterns(w, data, kZeroPoint, {.seed = 2, .max_integer = 1}, 3, scale),
                     window, rescales});
    };
    add("unit steps", Constant(1), false);
    if (window.begin == 0) add("sums that tie", Constant(0.5), true);
    data.scale = -1;
    if (HidesNegatives(w)) add("negated unit steps", Constant(1), true);
  }
  return all;
}

double TypicalUnitSum(const MatmulParams& w) { return std::sqrt(static_cast<double>(w.k)) / 3; }

}  // namespace

std::vector<InputPattern> ExactPatterns(const MatmulParams& w, const DepthAxis& depth) {
  std::vector<InputPattern> all =
      w.dtype.is_integer() ? ExactIntegerPatterns(w) : ExactRealPatterns(w);
  for (InputPattern& pattern : all) {
    for (uint64_t Pattern::* field :
         {&Pattern::period, &Pattern::window_begin, &Pattern::window_end}) {
      pattern.patterns.at(depth.input).*field =
          std::exchange(pattern.patterns.at("data").*field, 0) * depth.stride;
    }
  }
  return all;
}

InputPattern RandomPattern(const MatmulParams& w) {
  if (!w.dtype.is_integer())
    return {"random reals", RealPatterns(w, {.scale = ResponsiveScale(w, 2 * TypicalUnitSum(w))})};
  const Pattern data{.seed = 1, .scale = 128, .offset = Middle(w)};
  return {"random bytes", FullRangePatterns(w, data, 11, kRandomBytes, 128 * 128 / 3.0)};
}

double TypicalSum(const MatmulParams& w, const InputPattern& pattern) {
  if (!w.dtype.has_blocks()) return TypicalUnitSum(w) * pattern.TermScale();
  const auto mean_square = [&](const char* name) {
    const Pattern& p = pattern.patterns.at(name);
    return std::pow(p.scale, 2) * (p.max_integer == 0 ? 1.0 / 3 : MeanSquare(p.max_integer)) +
           p.offset * p.offset;
  };
  const WeightFormat& format = w.dtype.weight;
  const double of_codes =
      format.middle() * format.middle() * (format.has_zero_points ? 2 : 1) / 3.0;
  return std::sqrt(static_cast<double>(std::min(w.k, pattern.depth.size())) * mean_square("data") *
                   of_codes * mean_square(kBlockScale));
}

}  // namespace tiletune
