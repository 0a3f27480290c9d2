#include "kernels/gen/data_block.h"

#include "common/arithmetic.h"
#include "kernels/gen/plan.h"

namespace tiletune {
namespace {

using ir::Address;
using ir::Builder;
using ir::Expr;

// A byte changes its signedness by moving 128, as its zero point does too.
Expr Convert(const MicroKernel& m, const Expr& x) {
  if (!m.converts_data() || SizeOf(m.data) > 1) return Cast(x, m.data);
  return Bitcast(x + ir::Splat(-128, x.type()), m.data);
}

// It stores whole vectors, so each run spills into the next, and the last into the row's slack.
class Copier {
 public:
  Copier(Builder& b, const MicroKernel& m, const StoredData& data) : b_(b), m_(m), data_(data) {}

  void Copy(const Expr& from, const Address& to, const Range& part, int64_t extent) const {
    ForDepth(b_, part, extent, m_.values(), [&](const Expr& k, int values) {
      b_.Store(to + k, Prepare(LoadVector(data_.first + from + k, m_.values(), values)),
               m_.values());
    });
  }

  void CopyRun(const Expr& from, const Address& to, int64_t count) const {
    InSteps(count, [&](const Expr& at, int64_t values) {
      for (int64_t k = 0; k < values; k += m_.values()) {
        const auto live = static_cast<int>(std::min<int64_t>(m_.values(), values - k));
        b_.Store(to + at + k, Prepare(LoadVector(data_.first + from + at + k, m_.values(), live)),
                 m_.values());
      }
    });
  }

  void PadRun(const Address& to, int64_t count) const {
    const Expr zero = data_.zero_point ? Prepare(Broadcast(*data_.zero_point, m_.values()))
                                       : ir::Splat(0, {m_.data, m_.values()});
    InSteps(count, [&](const Expr& at, int64_t values) {
      for (int64_t k = 0; k < values; k += m_.values()) b_.Store(to + at + k, zero, m_.values());
    });
  }

 private:
  Expr Prepare(const Expr& stored) const {
    const Expr x = Convert(m_, stored);
    if (!data_.zero_point || m_.needs_column_sums()) return x;
    return x - Broadcast(Cast(*data_.zero_point, m_.data), m_.values());
  }

  void InSteps(int64_t count, const std::function<void(const Expr&, int64_t)>& body) const {
    constexpr int64_t kVectorsInStep = 4;
    ForDepth(b_, {0, count}, count, kVectorsInStep * m_.values(), body);
  }

  Builder& b_;
  const MicroKernel& m_;
  const StoredData& data_;
};

// Whether `reach` positions from `first` on are all clear of the padding.
Expr IsInside(const WindowAxis& axis, const Expr& first, int64_t reach) {
  if (axis.before == 0 && axis.after == 0) return ir::Splat(1, ir::kBool);
  return (-1 < first) & (first < axis.extent - reach + 1);
}

void GatherRow(Builder& b, const Window& window, const Copier& copier, const Expr& row,
               const Range& depth, const Address& to) {
  const auto& [images, down, across, channels] = window;
  const int64_t run = across.taps * channels;
  const Expr line = b.Let("line", row / across.Stops());
  const Expr image = b.Let("image", images == 1 ? Expr(0) : line / down.Stops());
  const Expr left = b.Let("left", across.At<Expr>(row - line * across.Stops(), 0));
  const Expr is_one_run =
      across.dilation == 1 ? IsInside(across, left, across.taps) : ir::Splat(0, ir::kBool);
  b.For("tap_y", depth.begin / run, depth.end / run, 1, [&](const Expr& tap_y) {
    const Expr y = b.Let("y", down.At(line - image * down.Stops(), tap_y));
    const Expr start = b.Let("start", (image * down.extent + y) * (across.extent * channels));
    const Expr is_whole = b.Let("is_whole", IsInside(down, y, 1) & is_one_run);
    b.If(is_whole, [&] { copier.CopyRun(start + left * channels, to + tap_y * run, run); });
    b.If(!is_whole, [&] {
      b.For("tap_x", 0, across.taps, 1, [&](const Expr& tap_x) {
        const Expr x = b.Let("x", left + tap_x * across.dilation);
        const Address place = b.Let("place", to + tap_y * run + tap_x * channels);
        const Expr is_inside = b.Let("is_inside", IsInside(down, y, 1) & IsInside(across, x, 1));
        b.If(is_inside, [&] { copier.CopyRun(start + x * channels, place, channels); });
        b.If(!is_inside, [&] { copier.PadRun(place, channels); });
      });
    });
  });
}

}  // namespace

int64_t DataBlockRun(const Workload& w, const MicroKernel& m) {
  return w.window ? w.window->across.taps * w.window->channels : m.values();
}

// An odd number of lines spreads the rows over all the sets of the cache.
int64_t DataBlockStride(const Workload& w, const MicroKernel& m, int64_t depth) {
  const int64_t slack = w.window ? m.values() - 1 : 0;
  return (CeilDiv((depth + slack) * SizeOf(m.data), kLineBytes) | 1) * kLineBytes / SizeOf(m.data);
}

Expr ConvertZeroPoint(const MicroKernel& m, const Expr& zero_point) {
  return Cast(Convert(m, zero_point), ir::Scalar::kI32);
}

void FillDataBlock(Builder& b, const Workload& w, const MicroKernel& m, const StoredData& data,
                   const Range& rows, const Range& depth, const DataBlock& block) {
  const Copier copier(b, m, data);
  b.For("row", rows.begin, rows.end, 1, [&](const Expr& row) {
    const Address to = block.origin + row * block.stride;
    if (w.window) return GatherRow(b, *w.window, copier, row, depth, to);
    copier.Copy(row * w.k, to, depth, w.k);
  });
}

}  // namespace tiletune
