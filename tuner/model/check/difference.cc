#include "tuner/model/check/difference.h"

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
constexpr double kLeastMaskRatio = 100;

// Ties may fall differently from one element to the next, which moves a sum of several a little
// further than when all fall one way.
constexpr double kSpreadMargin = 1.5;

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
  return others > 0 && nearest_mask >= kLeastMaskRatio * others ? others : largest;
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
Difference FindWorst(const Tensor& got, const Tensor& expected, bool must_be_exact,
                     const std::function<double(size_t)>& excess) {
  const double scale = ScaleOf(expected);
  double worst = 0;
  size_t place = 0;
  for (size_t i = 0, size = expected.size(); i < size; ++i) {
    const double distance = excess(i);
    if (distance <= 0) continue;
    const double error = must_be_exact || std::isinf(distance)
                             ? HUGE_VAL
                             : distance / std::max(scale, std::abs(expected.At(i)));
    if (error > worst) std::tie(worst, place) = std::pair(error, i);
  }
  if (worst == 0) return {};
  const int digits = IsReal(expected.element) ? 7 : 20;
  return {worst, fmt::format("element {} is {:.{}g}, and should be {:.{}g}", place, got.At(place),
                             digits, expected.At(place), digits)};
}

}  // namespace

Difference CompareTensors(const Tensor& got, const Tensor& expected, bool is_quantised) {
  const Difference worst = FindWorst(got, expected, !IsReal(expected.element) && !is_quantised,
                                     [&](size_t i) { return Distance(got, expected, i); });
  if (worst.error == 0 || !IsAllZero(got)) return worst;
  return {HUGE_VAL, got.size() == 1 ? worst.detail : "all are 0: " + worst.detail};
}

Difference CompareInSteps(const Tensor& got, const Roundings& expected, bool is_quantised) {
  const auto& [nearest, up, down] = expected;
  const bool is_real = IsReal(nearest.element);
  if (!is_real && !is_quantised) {
    return FindWorst(got, nearest, true, [&](size_t i) {
      return AreSame(got, expected.up, i) || AreSame(got, expected.down, i)
                 ? 0
                 : Distance(got, expected.nearest, i);
    });
  }
  if (IsAllZero(got) && !IsAllZero(up) && !IsAllZero(down))
    return CompareTensors(got, nearest, is_quantised);

  double widest = 0;
  double drift = 0;
  for (size_t i = 0, size = got.size(); i < size; ++i) {
    const double spread = Distance(up, nearest, i) + Distance(down, nearest, i);
    if (std::isinf(spread) || std::abs(nearest.At(i)) >= kHugeMask) continue;
    widest = std::max(widest, spread);
    drift += Distance(got, nearest, i) - spread;
  }
  drift /= static_cast<double>(got.size());
  // Any element may be a step out, but not more of them than are near a tie.
  return FindWorst(got, nearest, !is_real, [&](size_t i) {
    const double distance = Distance(got, expected.nearest, i);
    return std::max(distance - kSpreadMargin * widest, std::min(distance, drift));
  });
}

bool IsUniform(const Tensor& tensor) {
  for (size_t i = 1, size = tensor.size(); i < size; ++i) {
    const bool are_nan = std::isnan(tensor.At(i)) && std::isnan(tensor.At(0));
    if (tensor.At(i) != tensor.At(0) && !are_nan) return false;
  }
  return true;
}

}  // namespace tiletune::model
