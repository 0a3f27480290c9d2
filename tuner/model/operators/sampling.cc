// Operators that read an image between its pixels, at places that only a run gives.
#include <cmath>

#include "tuner/model/operators/control.h"
#include "tuner/model/operators/operators.h"
#include "tuner/model/operators/products.h"
#include "tuner/model/operators/windows.h"

namespace tiletune::model {
namespace {

using enum Function;

// Along one axis of one bin of a region.
constexpr int64_t kMaxRoiSamples = 1 << 15;

// The pixels that go into a sample, along one axis. The last axis of each is the tap.
struct Taps {
  // -1 for one that counts as 0.
  Array places;
  Array weights;
};

Term PlaceOrNone(const Term& pixel, const Size& extent) {
  return Cast(Select((-1 < pixel) & (pixel < extent), pixel, -1), Element::kI32);
}

// `pixel` and `weight` are of a coordinate and of a tap's number, as reals.
using OfTap = std::function<Term(const Term& coordinate, const Term& tap)>;
Taps MakeTaps(Op& op, const Array& coordinates, int64_t count, const Size& extent,
              const OfTap& pixel, const OfTap& weight) {
  const auto table = [&](const OfTap& entry) {
    return op.Make(Joined(coordinates.shape, {count}), [&](const Terms& at) {
      const Term coordinate = coordinates(Part(at, 0, coordinates.rank()));
      return entry(coordinate, Cast(at.back(), coordinate.element()));
    });
  };
  return {table([&](const Term& x, const Term& tap) { return PlaceOrNone(pixel(x, tap), extent); }),
          table(weight)};
}

Term Fraction(const Term& x) { return x - Apply(kFloor, {x}); }
Term LinearPixel(const Term& x, const Term& tap) { return Apply(kFloor, {x}) + tap; }
Term LinearWeight(const Term& x, const Term& tap) {
  return Select(Equal(tap, 0), 1 - Fraction(x), Fraction(x));
}

// Keys's, with a slope of -3/4.
Term CubicWeight(const Term& x, const Term& tap) {
  const Term d = Apply(kAbs, {Fraction(x) + 1 - tap});
  const Term a = Like(d, -0.75);
  return Select(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1, ((d - 5) * d + 8) * d * a - 4 * a);
}

// One pixel of an image's channel, times its weight. `at` has a place in each axis's taps.
Term Weighted(Op& op, const Array& image, Terms channel, const std::vector<Taps>& axes,
              const std::vector<Terms>& at) {
  Term is_inside = LiteralOf(1, Element::kBool);
  Term weight = Like(axes[0].weights(at[0]), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Term place = axes[i].places(at[i]);
    channel.push_back(op.Index(place, image.shape[2 + i]));
    is_inside = is_inside & (-1 < place);
    weight = weight * axes[i].weights(at[i]);
  }
  return Select(is_inside, image(channel) * Cast(weight, image(channel).element()), 0);
}

// The sum over the taps, where those of every axis are for the same sample.
Term Sample(Op& op, const Array& image, const Terms& channel, const std::vector<Taps>& axes,
            const Terms& sample) {
  return Reduce(kAdd, Sizes(axes.size(), axes[0].places.shape.back()), [&](const Terms& taps) {
    std::vector<Terms> at;
    for (const Term& tap : taps) at.push_back(Joined(sample, {tap}));
    return Weighted(op, image, channel, axes, at);
  });
}

// Into [low, high], as a mirror at each end would.
Term Reflect(const Term& x, const Term& low, const Term& high) {
  const Term period = (high - low) * 2;
  const Term phase = x - low - Apply(kFloor, {(x - low) / period}) * period;
  return Select(Equal(low, high), low, Min(phase, period - phase) + low);
}

Taps GridTaps(Op& op, const Array& grid, const Size& extent) {
  const std::string mode = op.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string padding = op.Choice("padding_mode", {"zeros", "border", "reflection"});
  const double margin = op.Flag("align_corners") ? 0 : 0.5;
  const auto padded = [&](const Term& x) {
    if (padding == "zeros") return x;
    const Term last = Cast(extent - 1, x.element());
    return Min(
        Max(padding == "border" ? x : Reflect(x, Like(x, -margin), last + Like(x, margin)), 0),
        last);
  };
  const Array coordinates = op.Make(grid.shape, [&](const Terms& at) {
    const Term g = grid(at) + 1;
    return margin == 0 ? g / 2 * (extent - 1) : (g * extent - 1) / 2;
  });
  if (mode == "nearest") {
    return MakeTaps(
        op, coordinates, 1, extent,
        [&](const Term& x, const Term&) { return Apply(kRound, {padded(x)}); },
        [](const Term& x, const Term&) { return Like(x, 1); });
  }
  const bool is_cubic = mode.ends_with("cubic");
  const auto pixel = [&](const Term& x, const Term& tap) {
    return Apply(kRound, {padded(LinearPixel(x, tap) - (is_cubic ? 1 : 0))});
  };
  return MakeTaps(op, coordinates, is_cubic ? 4 : 2, extent, pixel,
                  is_cubic ? CubicWeight : LinearWeight);
}

Arrays GridSample(Op& op) {
  const Array& x = op[0];
  const Sizes& grid = op[1].shape;
  const int rank = x.rank() - 2;
  const std::string otherwise =
      fmt::format("a grid of shape {} does not suit {}", FormatDims(grid), FormatDims(x.shape));
  Expect(
      rank > 0 && op[1].rank() == x.rank() && grid.back().fixed() == rank && IsReal(op[1].element),
      "{}", otherwise);
  op.ExpectEqual(grid[0], x.shape[0], otherwise);
  Expect(IsReal(x.element), Cause::kUnsupported, "it is only supported for reals");
  const Sizes size = Part(grid, 1, rank + 1);
  const Sizes samples = {grid[0], ElementCount(size)};
  std::vector<Taps> axes;
  for (int i = 0; i < rank; ++i)
    axes.push_back(
        GridTaps(op, Sliced(op, op[1], rank + 1, rank - 1 - i, 1).As(samples), x.shape[2 + i]));
  const Array y = op.Make(x.element, {x.shape[0], x.shape[1], samples[1]}, [&](const Terms& at) {
    return Sample(op, x, {at[0], at[1]}, axes, {at[0], at[2]});
  });
  return {y.As(Joined(Part(x.shape, 0, 2), size))};
}

Arrays AffineGrid(Op& op) {
  const Array& theta = op[0];
  const Sizes size = AllExtents(op, op.RequiredExtents("size", 1));
  const int rank = static_cast<int>(size.size()) - 2;
  const std::string otherwise =
      fmt::format("matrices of shape {} do not suit {}", FormatDims(theta.shape), FormatDims(size));
  Expect(rank > 0, "{}", otherwise);
  ExpectSameShape(op, theta.shape, {size[0], rank, rank + 1}, otherwise);
  const int64_t shortfall = op.Flag("align_corners") ? 1 : 0;
  return {op.Make(
      theta.element, Joined(Joined({size[0]}, Part(size, 2)), {rank}), [&](const Terms& at) {
        Term sum = theta({at[0], at.back(), rank});
        for (int i = 0; i < rank; ++i) {
          const Size& extent = size[2 + i];
          const Term place =
              Cast(at[1 + i] * 2 + (1 - shortfall), sum.element()) / Max(extent - shortfall, 1) - 1;
          sum = sum + theta({at[0], at.back(), rank - 1 - i}) * place;
        }
        return sum;
      })};
}

// Each bin of each region takes a grid of samples, a square block of them in each turn.
class RoiAlign {
 public:
  explicit RoiAlign(Op& op) : op_(op) {
    Expect(x_.rank() == 4 && IsReal(x_.element) && ratio_ >= 0,
           "it needs images, and a sampling_ratio that is not negative");
    ExpectSameShape(op, op[1].shape, {op[2].size(), 4},
                    "it needs a box and an image's number for each region");
    Expect(ratio_ <= kMaxRoiSamples, Cause::kLimit,
           "it takes over {} samples along an axis of a bin", kMaxRoiSamples);
    op.CheckIndices(op[2], x_.shape[0]);
    sides_ = {SideOf(1, op.Int("output_height", 1)), SideOf(0, op.Int("output_width", 1))};
  }

  Arrays Run() const {
    const Sizes shape = {op_[2].size(), x_.shape[1], sides_[0].bins, sides_[1].bins};
    const auto blocks = [&](const Side& side) {
      return op_.Make(Element::kI64, {}, [&](const Terms&) {
        return ratio_ > 0
                   ? Term(1)
                   : Max((Reduce(kMax, side.samples.shape, side.samples) + (block_ - 1)) / block_,
                         1);
      });
    };
    const Array across = blocks(sides_[1]);
    const Array first = Filled(op_, x_.element, shape, function_ == kAdd ? 0 : -HUGE_VAL);
    const Array total =
        Repeat(op_, op_.Call("Mul", {blocks(sides_[0]), across}), {first},
               [&](const Array& turn, const Arrays& so_far) {
                 const Term down = turn({}) / across({});
                 return Arrays{AddBlock(
                     so_far[0], {TapsOf(0, down), TapsOf(1, turn({}) - down * across({}))})};
               })[0];
    return {op_.Make(op_[0].element, shape, [&](const Terms& at) {
      const Term count = sides_[0].samples({at[0]}) * sides_[1].samples({at[0]});
      return Select(0 < count, function_ == kAdd ? total(at) / Cast(count, x_.element) : total(at),
                    0);
    })};
  }

 private:
  // By region, along one axis.
  struct Side {
    int64_t bins;
    Array start;
    Array bin_size;
    Array samples;
  };

  Side SideOf(int corner, int64_t bins) const {
    const std::vector<std::string> modes = {"half_pixel", "output_half_pixel"};
    const bool is_centred = op_.Choice("coordinate_transformation_mode",
                                       op_.opset() < 16 ? Part(modes, 1) : modes) == modes[0];
    const auto edge = [&](const Terms& at, int which) {
      const Term given = Cast(op_[1]({at[0], which}), x_.element);
      return given * Like(given, op_.Real("spatial_scale", 1)) - Like(given, is_centred ? 0.5 : 0);
    };
    const Sizes regions = {op_[2].size()};
    const Array start = op_.Make(regions, [&](const Terms& at) { return edge(at, corner); });
    const Array size = op_.Make(regions, [&](const Terms& at) {
      const Term length = edge(at, corner + 2) - start(at);
      return (is_centred ? length : Max(length, 1)) / bins;
    });
    if (ratio_ > 0)
      return {bins, start, size, Filled(op_, Element::kI32, regions, static_cast<double>(ratio_))};
    op_.Check(
        regions, [&](const Terms& at) { return size(at) < kMaxRoiSamples; },
        fmt::format("has a region whose bins are not under {} pixels", kMaxRoiSamples));
    return {bins, start, size, op_.Make(Element::kI32, regions, [&](const Terms& at) {
              return Max(-Apply(kFloor, {-size(at)}), 0);
            })};
  }

  // [region, bin, sample of the block, tap]. Samples past a region's last add nothing to a sum, and
  // repeat the last for a maximum.
  Taps TapsOf(int axis, const Term& block) const {
    const Side& side = sides_[axis];
    const Size extent = x_.shape[2 + axis];
    const Array coordinates =
        op_.Make({side.start.size(), side.bins, block_}, [&](const Terms& at) {
          const Terms region = {at[0]};
          const Term count = Cast(side.samples(region), x_.element);
          const Term sample = Cast(block, x_.element) * block_ + at[2];
          const Term size = side.bin_size(region);
          const Term place = side.start(region) + size * at[1] +
                             (Min(sample, count - 1) + Like(size, 0.5)) * size / count;
          const Term is_out = (place < -1) | (extent < place);
          return Select(function_ == kAdd ? is_out | !(sample < count) : is_out, -2,
                        Min(Max(place, 0), extent - 1));
        });
    return MakeTaps(op_, coordinates, 2, extent, LinearPixel, LinearWeight);
  }

  // As ONNX has it, the maximum is over the weighted pixels, and not over the samples.
  Array AddBlock(const Array& so_far, const std::vector<Taps>& axes) const {
    return op_.Make(so_far.shape, [&](const Terms& at) {
      const Terms channel = {op_.Index(op_[2].As({op_[2].size()})({at[0]}), x_.shape[0]), at[1]};
      const Term block = Reduce(function_, {block_, 2, block_, 2}, [&](const Terms& i) {
        return Weighted(op_, x_, channel, axes,
                        {{at[0], at[2], i[0], i[1]}, {at[0], at[3], i[2], i[3]}});
      });
      return Apply(function_, {so_far(at), block});
    });
  }

  Op& op_;
  const Array x_ = Widened(op_, op_[0]);
  const Function function_ = op_.Choice("mode", {"avg", "max"}) == "avg" ? kAdd : kMax;
  // 0 for as many samples as a bin has pixels.
  const int64_t ratio_ = op_.Int("sampling_ratio", 0);
  const int64_t block_ = ratio_ > 0 ? ratio_ : 2;
  std::vector<Side> sides_;
};

// The samples under each tap are gathered, and then multiplied as by a 1x1 convolution.
Arrays DeformConv(Op& op) {
  const Array& x = op[0];
  const Sizes& w = op[1].shape;
  const Sizes taps = TapsOf(op, w);
  const WindowAxes window = ReadAxes(op, x.shape, taps);
  const Sizes stops = StopsOf(op, window);
  const int64_t groups = op.Int("offset_group", 1);
  Expect(groups > 0 && x.shape[1].fixed() > 0 && x.shape[1] % groups == 0,
         "its {} channels do not make {} groups", x.shape[1], groups);
  const Sizes samples = {x.shape[0], groups, ElementCount(taps), ElementCount(stops)};
  const Array offsets =
      Reshaped(op, op[2], {samples[0], groups, samples[2], std::ssize(taps), samples[3]});
  std::vector<Taps> axes;
  for (size_t i = 0; i < window.size(); ++i) {
    const Array coordinates = op.Make(samples, [&](const Terms& at) {
      return offsets({at[0], at[1], at[2], i, at[3]}) +
             window[i].At(IndicesOf(stops, at[3])[i], IndicesOf(taps, at[2])[i]);
    });
    axes.push_back(MakeTaps(op, coordinates, 2, window[i].extent, LinearPixel, LinearWeight));
  }
  const Array columns = op.Make(x.element, With(samples, 1, x.shape[1]), [&](const Terms& at) {
    const Terms sample = With(at, 1, FloorDivide(at[1], x.shape[1] / groups));
    const Term value = Sample(op, x, Part(at, 0, 2), axes, sample);
    return op.Has(4) ? value * Reshaped(op, op[4], samples)(sample) : value;
  });
  const Array y = op.Call("Conv",
                          {columns.As({samples[0], x.shape[1] * samples[2], samples[3]}),
                           op[1].As({w[0], w[1] * samples[2], 1}), op.Optional(3)},
                          {{"group", op.Int("group", 1)}});
  return {y.As(Joined({samples[0], w[0]}, stops))};
}

}  // namespace

OperatorTable SamplingOperators() {
  return {{"AffineGrid", AffineGrid},
          {"DeformConv", DeformConv},
          {"GridSample", Discontinuous(GridSample)},
          {"RoiAlign", Discontinuous([](Op& op) { return RoiAlign(op).Run(); })}};
}

}  // namespace tiletune::model
