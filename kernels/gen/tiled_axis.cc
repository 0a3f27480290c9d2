#include "kernels/gen/tiled_axis.h"

namespace tiletune {
namespace {

class FixedAxis final : public TiledAxis {
 public:
  explicit FixedAxis(const Axis& axis) : axis_(axis) {}

  Expr tiles() const override { return axis_.tiles(); }
  Expr Start(const Expr& index) const override { return axis_.Start(index); }

  void ForTiles(Builder& b, const std::string& name, const Range& range,
                const Body& body) const override {
    tiletune::ForTiles(b, name, axis_, range, body);
  }

 private:
  const Axis axis_;
};

// First come `long_tiles_` that have one more than `short_size_`.
class BalancedAxis final : public TiledAxis {
 public:
  BalancedAxis(Builder& b, const Size& extent, int64_t most)
      : tiles_(b.Index(CeilDiv(extent, most))),
        short_size_(b.Let("short_size", b.Index(extent) / Max(tiles_, 1))),
        long_tiles_(b.Let("long_tiles", b.Index(extent) - tiles_ * short_size_)) {
    // From the square on, there are no new sizes.
    const int64_t first = std::max<int64_t>(extent.low(), 1);
    const int64_t last = std::min(extent.high(), first + most * most);
    for (int64_t n = first; n <= last; ++n)
      sizes_.insert({n / CeilDiv(n, most), CeilDiv(n, CeilDiv(n, most))});
  }

  Expr tiles() const override { return tiles_; }
  Expr Start(const Expr& index) const override {
    return index * short_size_ + Min(index, long_tiles_);
  }

  void ForTiles(Builder& b, const std::string& name, const Range& range,
                const Body& body) const override {
    for (const int64_t size : sizes_) {
      const Expr is_short = Equal(short_size_, size);
      const Expr begin = Max(Select(is_short, long_tiles_, 0), range.begin);
      const Expr end =
          Select(is_short, tiles_, Select(Equal(short_size_, size - 1), long_tiles_, 0));
      b.For(name, begin, Min(end, range.end), 1, [&](const Expr& index) {
        body({index, b.Let(name + "_start", Start(index)), static_cast<int>(size), false});
      });
    }
  }

 private:
  const Expr tiles_;
  const Expr short_size_;
  const Expr long_tiles_;
  std::set<int64_t, std::greater<>> sizes_;
};

class AxisWithEdge final : public TiledAxis {
 public:
  AxisWithEdge(Builder& b, const Size& extent, int64_t size, int unit)
      : extent_(extent), size_(size), unit_(unit), tiles_(b.Index(CeilDiv(extent, size))) {}

  Expr tiles() const override { return tiles_; }
  Expr Start(const Expr& index) const override { return index * size_; }

  void ForTiles(Builder& b, const std::string& name, const Range& range,
                const Body& body) const override {
    const Expr whole = b.Index(extent_ / size_);
    b.For(name, range.begin, Min(range.end, whole), 1,
          [&](const Expr& index) { body({index, Start(index), static_cast<int>(size_), false}); });
    const Expr edge = b.Index(extent_ % size_);
    b.If((range.begin < whole + 1) & (whole < range.end), [&] {
      b.For(name, 0, edge, unit_, [&](const Expr& within) {
        body({whole, Start(whole) + within, unit_, true, within,
              b.Let("live", Min(edge - within, unit_))});
      });
    });
  }

 private:
  const Size extent_;
  const int64_t size_;
  const int unit_;
  const Expr tiles_;
};

}  // namespace

std::unique_ptr<TiledAxis> TiledAxis::Balanced(Builder& b, const Axis& axis, const Size& extent) {
  if (extent.is_fixed()) return std::make_unique<FixedAxis>(axis);
  return std::make_unique<BalancedAxis>(b, extent, axis.size);
}

std::unique_ptr<TiledAxis> TiledAxis::WithRemainder(Builder& b, const Axis& axis,
                                                    const Size& extent, int unit) {
  if (extent.is_fixed()) return std::make_unique<FixedAxis>(axis);
  return std::make_unique<AxisWithEdge>(b, extent, axis.size, unit);
}

}  // namespace tiletune
