#include "tuner/api/model/difference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "kernels/map/number.h"

namespace tiletune::model {
namespace {

// A mask stands for an infinity, and would hide every error beside it. It is huge, or is far below
// zero and dwarfs the other values, as -10,000 or a half's lowest does.
constexpr double kHugeMask = 1e30;
constexpr double kHighestMask = -9000;
constexpr double kMinMaskRatio = 100;

// Ties may fall differently from one element to the next, which moves a sum of several a little
// further than when all fall one way.
constexpr double kSpreadMargin = 1.5;

constexpr double kMaxDriftInSteps = 0.125;
constexpr size_t kPixelsForEachTie = 1000;

// A slice is the elements at one place on one axis, such as a channel. Fewer than these say little.
constexpr size_t kMinSlice = 32;
// A slice that is nearly all zeros still has the rounding errors of what was large on the way.
constexpr double kMinSliceScale = 0.01;

struct Slicing {
  size_t SliceOf(size_t element) const { return element / stride % extent; }

  size_t stride;
  size_t extent;
};

// The whole tensor, and then each axis whose slices are large enough.
std::vector<Slicing> SlicingsOf(const Tensor& tensor) {
  std::vector<Slicing> slicings = {{1, 1}};
  if (tensor.size() == 0) return slicings;
  for (size_t stride = tensor.size(); const size_t extent : tensor.shape) {
    stride /= extent;
    if (extent > 1 && tensor.size() / extent >= kMinSlice) slicings.push_back({stride, extent});
  }
  return slicings;
}

// For each element, the largest mean of the values in any slice that it is in.
std::vector<double> LargestMeans(const std::vector<double>& values, const Tensor& tensor) {
  std::vector<double> largest(values.size());
  for (const Slicing& slicing : SlicingsOf(tensor)) {
    const double share = static_cast<double>(slicing.extent) / static_cast<double>(values.size());
    std::vector<double> means(slicing.extent);
    for (size_t i = 0; i < values.size(); ++i) means[slicing.SliceOf(i)] += values[i] * share;
    for (size_t i = 0; i < values.size(); ++i)
      largest[i] = std::max(largest[i], means[slicing.SliceOf(i)]);
  }
  return largest;
}

double ScaleOf(const Tensor& expected) {
  double others = 0;
  double nearest_mask = HUGE_VAL;
  double largest = 0;
  for (size_t i = 0, size = expected.size(); i < size; ++i) {
    const double y = expected.At(i);
    if (!(std::abs(y) < kHugeMask)) continue;
    largest = std::max(largest, std::abs(y));
    if (y > kHighestMask) others = std::max(others, std::abs(y));
    if (y <= kHighestMask) nearest_mask = std::min(nearest_mask, -y);
  }
  return others > 0 && nearest_mask >= kMinMaskRatio * others ? others : largest;
}

// For each element.
std::vector<double> ScalesOf(const Tensor& expected, Scale scale) {
  const double whole = ScaleOf(expected);
  std::vector<double> scales(expected.size(), whole);
  if (scale == Scale::kWhole) return scales;
  for (const Slicing& slicing : SlicingsOf(expected)) {
    std::vector<double> largest(slicing.extent, kMinSliceScale * whole);
    for (size_t i = 0; i < scales.size(); ++i) {
      double& size = largest[slicing.SliceOf(i)];
      size = std::max(size, std::abs(expected.At(i)));
    }
    for (size_t i = 0; i < scales.size(); ++i)
      scales[i] = std::min(scales[i], largest[slicing.SliceOf(i)]);
  }
  return scales;
}

bool AreSame(const Tensor& a, const Tensor& b, size_t i) {
  const Number x = ReadNumber(a, static_cast<int64_t>(i));
  const Number y = ReadNumber(b, static_cast<int64_t>(i));
  return x.whole == y.whole && (x.real == y.real || (std::isnan(x.real) && std::isnan(y.real)));
}

// Infinite where just one is NaN.
double Distance(const Tensor& a, const Tensor& b, size_t i) {
  if (AreSame(a, b, i)) return 0;
  const double distance = std::abs(a.At(i) - b.At(i));
  return distance > 0 ? distance : HUGE_VAL;
}

bool IsAllZero(const Tensor& tensor) {
  return IsUniform(tensor) && (tensor.size() == 0 || tensor.At(0) == 0);
}

// `excess` gives what counts of an element's distance from the one expected.
Difference FindWorst(const Tensor& got, const Tensor& expected, bool must_be_exact, Scale scale,
                     const std::function<double(size_t)>& excess) {
  const std::vector<double> scales = ScalesOf(expected, scale);
  double worst = 0;
  size_t place = 0;
  for (size_t i = 0, size = expected.size(); i < size; ++i) {
    const double distance = excess(i);
    if (distance <= 0) continue;
    const double error = must_be_exact || std::isinf(distance)
                             ? HUGE_VAL
                             : distance / std::max(scales[i], std::abs(expected.At(i)));
    if (error > worst) std::tie(worst, place) = std::pair(error, i);
  }
  if (worst == 0) return {};
  const int digits = IsReal(expected.element) ? 7 : 20;
  return {worst, fmt::format("element {} is {:.{}g}, and should be {:.{}g}", place, got.At(place),
                             digits, expected.At(place), digits)};
}

}  // namespace

Difference CompareTensors(const Tensor& got, const Tensor& expected, bool is_quantised,
                          Scale scale) {
  const Difference worst = FindWorst(got, expected, !IsReal(expected.element) && !is_quantised,
                                     scale, [&](size_t i) { return Distance(got, expected, i); });
  if (worst.error == 0 || !IsAllZero(got)) return worst;
  return {HUGE_VAL, got.size() == 1 ? worst.detail : "all are 0: " + worst.detail};
}

Difference CompareInSteps(const Tensor& got, const Roundings& expected, bool is_quantised) {
  const bool is_real = IsReal(got.element);
  if (IsAllZero(got) && !IsAllZero(expected.up) && !IsAllZero(expected.down))
    return CompareTensors(got, expected.nearest, is_quantised);
  const auto distance = [&](size_t i) { return Distance(got, expected.nearest, i); };
  if (!expected.mixes_ties || (!is_real && !is_quantised)) {
    return FindWorst(got, expected.nearest, !is_real, Scale::kBySlice, [&](size_t i) {
      return std::min(
          {distance(i), Distance(got, expected.up, i), Distance(got, expected.down, i)});
    });
  }

  // Any element may be as far out as ties take the furthest, but no slice may be so on average.
  double widest = 0;
  std::vector<double> excesses(got.size());
  for (size_t i = 0; i < excesses.size(); ++i) {
    const double spread = kSpreadMargin * (Distance(expected.up, expected.nearest, i) +
                                           Distance(expected.down, expected.nearest, i));
    if (std::isinf(spread) || std::abs(expected.nearest.At(i)) >= kHugeMask) continue;
    widest = std::max(widest, spread);
    excesses[i] = distance(i) - spread;
  }
  const std::vector<double> drifts = LargestMeans(excesses, got);
  return FindWorst(got, expected.nearest, !is_real, Scale::kBySlice, [&](size_t i) {
    const double drift = is_real || drifts[i] > kMaxDriftInSteps ? drifts[i] : 0;
    return std::max(distance(i) - widest, std::min(distance(i), drift));
  });
}

bool AreSameImage(const Tensor& got, const Tensor& expected) {
  size_t ties = 0;
  for (size_t i = 0, size = got.size(); i < size; ++i) {
    if (Distance(got, expected, i) > 1) return false;
    ties += AreSame(got, expected, i) ? 0 : 1;
  }
  return ties <= got.size() / kPixelsForEachTie;
}

bool IsUniform(const Tensor& tensor) {
  for (size_t i = 1, size = tensor.size(); i < size; ++i) {
    const bool are_nan = std::isnan(tensor.At(i)) && std::isnan(tensor.At(0));
    if (tensor.At(i) != tensor.At(0) && !are_nan) return false;
  }
  return true;
}

}  // namespace tiletune::model
