// The right results of direct convolutions and pools, whose headers declare these.

#include <cmath>

#include "common/parallel.h"
#include "kernels/ops/direct/direct_conv.h"
#include "kernels/ops/direct/max_pool.h"

namespace tiletune {
namespace {

std::vector<double> AsDoubles(const Tensor& tensor, double zero_point = 0) {
  std::vector<double> values(tensor.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = tensor.At(i) - zero_point;
  return values;
}

// For each stop, and each of its taps that lies on a pixel. A stop's calls are on one thread.
template <typename Visit>
void ForEachTap(const Window& w, int64_t batch, const Visit& visit) {
  const WindowAxis& down = w.down;
  const WindowAxis& across = w.across;
  ForEachOnAllCores(batch * w.images * down.Stops(), [&](int64_t line) {
    for (int64_t column = 0; column < across.Stops(); ++column) {
      for (int64_t tap = 0; tap < down.taps * across.taps; ++tap) {
        const int64_t y = down.At(line % down.Stops(), tap / across.taps);
        const int64_t x = across.At(column, tap % across.taps);
        if (y < 0 || y >= down.extent || x < 0 || x >= across.extent) continue;
        visit(line * across.Stops() + column, tap,
              (line / down.Stops() * down.extent + y) * across.extent + x);
      }
    }
  });
}

}  // namespace

std::vector<double> DirectConv::Sums(const Tensors& inputs, Interval /*depth*/,
                                     Summands /*summands*/) const {
  const std::vector<double> data =
      AsDoubles(inputs.at("data"), w_.dtype.is_integer() ? inputs.at(kDataZeroPoint).At(0) : 0);
  const std::vector<double> weight = AsDoubles(inputs.at(kWeight));
  const int64_t group_inputs = window_.channels / groups_;
  std::vector<int64_t> first_input(w_.n);
  for (int64_t j = 0; j < w_.n; ++j) first_input[j] = j / (w_.n / groups_) * group_inputs;

  std::vector<double> sums(w_.batch * w_.m * w_.n);
  ForEachTap(window_, w_.batch, [&](int64_t stop, int64_t tap, int64_t pixel) {
    for (int64_t i = 0; i < group_inputs; ++i) {
      const double* const channels = &data[pixel * window_.channels + i];
      const double* const factors = &weight[(stop / w_.m * w_.k + tap * group_inputs + i) * w_.n];
      for (int64_t j = 0; j < w_.n; ++j)
        sums[stop * w_.n + j] += channels[first_input[j]] * factors[j];
    }
  });
  return sums;
}

Tensor MaxPool::Reference(const Tensors& inputs) const {
  const std::vector<double> data = AsDoubles(inputs.at("data"));
  const int64_t channels = window_.channels;
  Tensor out = Tensor::Zeros(dtype_.data, Output().shape);
  std::vector<double> largest(out.size(), -HUGE_VAL);
  ForEachTap(window_, 1, [&](int64_t stop, int64_t /*tap*/, int64_t pixel) {
    for (int64_t c = 0; c < channels; ++c) {
      const double x = data[pixel * channels + c];
      double& so_far = largest[stop * channels + c];
      if (x > so_far || std::isnan(x)) so_far = x;
    }
  });
  for (size_t i = 0; i < largest.size(); ++i) out.Set(i, largest[i]);
  return out;
}

}  // namespace tiletune
