#include "kernels/ops/direct/window_tile.h"

#include <algorithm>

#include "kernels/map/formula.h"
#include "kernels/ops/matmul/params.h"

namespace tiletune {
namespace {

using ir::Scalar;

// Up to here a float holds any sum of products of bytes exactly, and every processor multiplies
// floats faster than int32s.
constexpr int64_t kMaxDepthInFloats = (1 << 24) / (255 * 128);
constexpr int64_t kHeldOnGpu = 4;

// A shader has no negative index.
Expr Excess(const Expr& a, const Expr& b) { return Max(a, b) - b; }

Expr Widened(const Expr& stored, Scalar to) {
  return Cast(
      SizeOf(stored.type().scalar) == 1 && SizeOf(to) > 1 ? Cast(stored, Scalar::kI32) : stored,
      to);
}

class TileWriter {
 public:
  TileWriter(Builder& b, const DirectProblem& problem, const WindowOperands& operands,
             const WindowTile& tile)
      : b_(b),
        p_(problem),
        x_(operands),
        tile_(tile),
        across_(problem.open.across),
        lanes_(problem),
        vectors_(VectorsOf(problem, tile.channels)),
        sums_(DeclareAccumulators(b, tile.columns, std::ssize(vectors_),
                                  {lanes_.scalar, lanes_.count}, 0)) {
    for (const std::vector<ir::Register>& column : sums_) {
      for (const ir::Register& sum : p_.is_pool() ? column : std::vector<ir::Register>())
        b_.Set(sum, Lowest());
    }
  }

  void AddRows(const WindowLine& line) {
    const OpenWindowAxis& down = p_.open.down;
    const int64_t held = HeldTaps(p_, tile_.columns, std::ssize(vectors_));
    const int64_t whole = across_.taps / held * held;
    b_.For("tap_y", line.taps.begin, line.taps.end, 1, [&](const Expr& tap_y) {
      const Expr row = line.y * down.stride + tap_y * down.dilation - b_.Index(down.before);
      const Expr left = tile_.x * across_.stride - b_.Index(across_.before);
      const Address pixels = b_.Let("pixels", tile_.locate(row) + left * tile_.pixel_stride);
      const Expr matrix = p_.batch == 1 ? 0 : line.image / b_.Index(p_.open.images);
      const Expr first_tap = b_.Let("first_tap", (matrix * down.taps + tap_y) * across_.taps);
      const auto add = [&](const Expr& tap_x, int64_t count) {
        AddTaps(pixels, first_tap, tap_x, count);
      };
      if (tile_.unrolls_taps) {
        for (int64_t tap_x = 0; tap_x < whole; tap_x += held) add(tap_x, held);
      } else {
        b_.For("tap_x", 0, whole, held, [&](const Expr& tap_x) { add(tap_x, held); });
      }
      add(whole, across_.taps - whole);
    });
  }

  void Store(const WindowLine& line) {
    const Expr width = b_.Index(across_.Stops());
    const Expr first = b_.Let("stop", line.index * width + tile_.x);
    const Expr corner = b_.Let("corner", first * p_.n + tile_.channel);
    for (int column = 0; column < tile_.columns; ++column) {
      const Expr exists = tile_.edges_as_at ? *tile_.edges_as_at + column < width : Always();
      b_.If(exists, [&] {
        for (size_t v = 0; const ChannelVector& vector : vectors_)
          Store(sums_[column][v++].Get(), vector, first + column, corner + column * p_.n);
      });
    }
  }

 private:
  static Expr Always() { return ir::Splat(1, ir::kBool); }

  Expr Lowest() const {
    const Element element = p_.dtype.is_integer() ? p_.dtype.data : Element::kF32;
    return Widened(WriteLiteral(Neutral(Function::kMax, element), lanes_.count), lanes_.scalar);
  }

  // Vectors of one group take the same scalars, and so go together.
  void AddTaps(const Address& pixels, const Expr& first_tap, const Expr& tap_x, int64_t count) {
    std::map<int64_t, std::vector<std::pair<int, int64_t>>> uses;
    for (int column = 0; column < tile_.columns; ++column) {
      for (int64_t tap = 0; tap < count; ++tap)
        uses[column * across_.stride + tap * across_.dilation].emplace_back(column, tap);
    }
    for (size_t first = 0, end = 0; first < vectors_.size(); first = end) {
      while (end < vectors_.size() && vectors_[end].input == vectors_[first].input) ++end;
      for (int64_t input = 0; input < p_.group_inputs(); ++input) {
        std::map<std::pair<int64_t, size_t>, Expr> weights;
        for (int64_t tap = 0; tap < count && !p_.is_pool(); ++tap) {
          for (size_t v = first; v < end; ++v)
            weights.emplace(std::pair(tap, v), LoadWeight(first_tap + tap_x + tap, input, v));
        }
        for (const auto& [offset, users] : uses) {
          const Expr place = tap_x * across_.dilation + offset;
          b_.If(IsOnImage(place), [&] {
            const Expr pixel =
                LoadPixel(pixels + place * tile_.pixel_stride, vectors_[first], input);
            for (const auto& [column, tap] : users) {
              for (size_t v = first; v < end; ++v) {
                const ir::Register& sum = sums_[column][v];
                b_.Set(sum, p_.is_pool() ? Larger(sum.Get(), pixel)
                                         : MultiplyAdd(pixel, weights.at({tap, v}), sum.Get()));
              }
            }
          });
        }
      }
    }
  }

  Expr IsOnImage(const Expr& place) const {
    if (!tile_.edges_as_at) return Always();
    const Expr padded = *tile_.edges_as_at * across_.stride + place;
    const Expr is_not_after = padded < b_.Index(across_.before + across_.extent);
    return across_.before == 0 ? is_not_after
                               : (b_.Index(across_.before) < padded + 1) & is_not_after;
  }

  Expr LoadWeight(const Expr& tap, int64_t input, size_t v) const {
    const Address from = *x_.weight + tap * (p_.group_inputs() * p_.n) + tile_.channel +
                         (input * p_.n + vectors_[v].output);
    return b_.Let("weight",
                  Widened(LoadVector(from, lanes_.count, vectors_[v].outputs), lanes_.scalar));
  }

  Expr LoadPixel(const Address& pixel, const ChannelVector& vector, int64_t input) const {
    if (lanes_.groups_per_vector == 1) {
      const Expr one =
          b_.Let("input", x_.Prepare(LoadVector(pixel + (vector.input + input), 1, 1)));
      return b_.Let("pixel", Broadcast(one, lanes_.count));
    }
    const Expr all =
        b_.Let("inputs", x_.Prepare(LoadVector(pixel + vector.input, lanes_.count, vector.inputs)));
    return b_.Let("pixel", ir::Shuffle({all}, lanes_.count, [&](int lane) {
                    return (lane / p_.group_outputs() * p_.group_inputs() + input) % lanes_.count;
                  }));
  }

  static Expr MultiplyAdd(const Expr& x, const Expr& y, const Expr& sum) {
    return IsReal(sum.type().scalar) ? Fma(x, y, sum) : x * y + sum;
  }

  Expr Larger(const Expr& so_far, const Expr& x) const {
    const Element element = p_.dtype.is_integer() ? p_.dtype.data : Element::kF32;
    return WriteCall(b_, {Function::kMax, element, element}, {{so_far, x}});
  }

  void Store(Expr value, const ChannelVector& vector, const Expr& stop, const Expr& corner) const {
    const auto read = [&](const Address& start, Indexing indexing) {
      if (indexing == Indexing::kByRow)
        return Broadcast(LoadWide(start + stop, 1, 1), lanes_.count);
      return LoadWide(
          start + (indexing == Indexing::kByColumn ? tile_.channel : corner) + vector.output,
          lanes_.count, vector.outputs);
    };
    if (x_.epilogue)
      value = x_.epilogue->Apply(
          b_, Cast(value, p_.dtype.is_integer() ? Scalar::kI32 : Scalar::kF32), read);
    b_.Store(x_.out + corner + vector.output, Cast(b_.Let("result", value), x_.out.buffer.element),
             vector.outputs);
  }

  Builder& b_;
  const DirectProblem& p_;
  const WindowOperands& x_;
  const WindowTile& tile_;
  const OpenWindowAxis& across_;
  const WindowLanes lanes_;
  const std::vector<ChannelVector> vectors_;
  // By column, then by vector.
  const Accumulators sums_;
};

}  // namespace

WindowLanes::WindowLanes(const DirectProblem& p) : count(p.target.isa.lanes) {
  const int64_t outputs = p.group_outputs();
  const bool is_too_deep = p.window.Depth() / p.groups > kMaxDepthInFloats;
  if (p.dtype.is_integer() && (p.is_pool() || is_too_deep)) scalar = Scalar::kI32;
  if (p.target.gpu) {
    // A shader's vectors are whole and aligned.
    const bool is_one_to_one = p.n == p.groups && p.window.channels == p.groups;
    count = (is_one_to_one ? p.n : outputs) % 4 == 0 ? 4 : 1;
  } else if (p.dtype.is_integer() && p.is_pool()) {
    scalar = ir::ScalarOf(p.dtype.data);
    count *= sizeof(float);
  } else if (const MicroKernel m = MicroKernelFor(p.dtype, p.target.isa); m.sum == Scalar::kF16) {
    scalar = m.sum;
    count = m.lanes;
  }
  groups_per_vector = std::clamp<int64_t>(count / std::max(p.group_inputs(), outputs), 1, p.groups);
  step = p.groups == 1 ? count : groups_per_vector * outputs;
}

std::vector<ChannelVector> VectorsOf(const DirectProblem& p, int64_t channels) {
  const WindowLanes lanes(p);
  std::vector<ChannelVector> vectors;
  for (int64_t first = 0; first < channels; first += lanes.step) {
    const int64_t end = std::min(first + lanes.step, channels);
    const int64_t groups = CeilDiv(end - first, p.group_outputs());
    for (int64_t output = first; output < end; output += lanes.count) {
      vectors.push_back({AsConstant(FirstInput(p, first)).value(),
                         static_cast<int>(groups * p.group_inputs()), output,
                         static_cast<int>(std::min<int64_t>(lanes.count, end - output))});
    }
  }
  return vectors;
}

Expr FirstInput(const DirectProblem& p, const Expr& channel) {
  if (p.groups == 1) return 0;
  return p.window.channels == p.n ? channel : channel / p.group_outputs() * p.group_inputs();
}

int64_t HeldTaps(const DirectProblem& p, int64_t columns, int64_t vectors) {
  constexpr int64_t kSpareRegisters = 3;
  const int64_t taps = p.window.across.taps;
  const int64_t together =
      p.groups == 1 ? vectors : CeilDiv(p.group_outputs(), WindowLanes(p).count);
  const int64_t room =
      p.target.gpu ? kHeldOnGpu : p.target.isa.registers - kSpareRegisters - columns * vectors;
  const int64_t most = p.is_pool() ? p.target.isa.registers : room / together;
  return CeilDiv(taps, CeilDiv(taps, std::max<int64_t>(most, 1)));
}

WindowOperands::WindowOperands(Builder& b, const DirectProblem& p)
    : scalar(WindowLanes(p).scalar),
      data(b.Bind("data", ir::ScalarOf(p.dtype.data))),
      out(b.Bind("out", ir::ScalarOf(p.epilogue ? p.epilogue->element() : p.dtype.data))) {
  if (!p.epilogue) return;
  weight = b.Bind(kWeight, ir::ScalarOf(p.dtype.weight.element));
  if (const std::optional<Expr> stored = BindDataZeroPoint(b, p.dtype))
    zero_point = b.Let("zero_point", Cast(*stored, Scalar::kI32));
  epilogue.emplace(b, *p.epilogue, p.target.gpu ? Dialect::kShader : Dialect::kCpu);
}

Expr WindowOperands::Prepare(const Expr& stored) const {
  if (!zero_point || stored.type().scalar == scalar) return Widened(stored, scalar);
  return Cast(Cast(stored, Scalar::kI32) - Broadcast(*zero_point, stored.type().lanes), scalar);
}

WindowLine::WindowLine(Builder& b, const DirectProblem& p, const Expr& its_index)
    : index(its_index),
      image(
          b.Let("image", p.batch * p.open.images == 1 ? 0 : index / b.Index(p.open.down.Stops()))),
      y(b.Let("y", index - image * b.Index(p.open.down.Stops()))),
      taps{0, p.open.down.taps} {
  const OpenWindowAxis& down = p.open.down;
  const auto taps_above = [&](const Size& row) {
    return (Excess(b.Index(row), y * down.stride) + (down.dilation - 1)) / down.dilation;
  };
  if (down.before != 0) taps.begin = b.Let("first_tap_y", taps_above(down.before));
  if (down.after != 0)
    taps.end = b.Let("end_tap_y", Min(taps_above(down.before + down.extent), down.taps));
}

void ComputeTile(Builder& b, const DirectProblem& problem, const WindowOperands& operands,
                 const WindowLine& line, const WindowTile& tile) {
  TileWriter writer(b, problem, operands, tile);
  writer.AddRows(line);
  writer.Store(line);
}

}  // namespace tiletune
