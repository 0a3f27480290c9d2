#include "kernels/ops/direct/cpu_direct.h"

#include <algorithm>
#include <bit>

#include "kernels/gen/work_items.h"

namespace tiletune {
namespace {

// Of multiply-adds in a kernel's code. Beyond this, the tiles at the edges share one body.
constexpr int64_t kMaxUnrolledWork = 6000;

// Neighbouring tiles of one size, which have the same pixels in the padding.
struct ColumnRun {
  int64_t x;
  int64_t columns;
  int64_t count;
};

// Empty if there would be more than `most`.
std::vector<ColumnRun> ColumnRuns(const WindowAxis& axis, int64_t columns, int64_t most) {
  std::vector<ColumnRun> runs;
  for (int64_t x = 0; x < axis.Stops(); x += runs.back().columns * runs.back().count) {
    if (std::ssize(runs) == most) return {};
    ColumnRun& run = runs.emplace_back(x, std::min(columns, axis.Stops() - x), 0);
    // It lasts until one of its pixels crosses an edge of the image.
    run.count = (axis.Stops() - x) / run.columns;
    for (int64_t i = 0; i < run.columns * axis.taps; ++i) {
      const int64_t pixel = axis.At(x + i / axis.taps, i % axis.taps);
      const int64_t room = pixel < 0 ? -pixel : axis.extent - pixel;
      if (room > 0) run.count = std::min(run.count, CeilDiv(room, run.columns * axis.stride));
    }
  }
  return runs;
}

class CpuDirect {
 public:
  CpuDirect(const DirectProblem& problem, const DirectSchedule& schedule)
      : p_(problem),
        s_(Clamped(problem, schedule)),
        channels_(Axis::WithRemainder(p_.n, s_.channels)),
        items_(s_.row_parts * s_.channel_parts),
        slots_(std::min<int64_t>(items_, p_.target.threads)) {}

  Plan Generate() {
    Plan plan;
    if (s_.pack)
      ring_ = b_.Let("ring", BindForSlot(b_, plan.temporaries, slots_, "ring", x_.scalar,
                                         RingRows() * RingRowSize()));
    const Range lines = Share(b_, "line", b_.Index(p_.Lines()),
                              b_.item() / s_.channel_parts % s_.row_parts, s_.row_parts);
    const Range mine =
        Share(b_, "c", channels_.tiles(), b_.item() % s_.channel_parts, s_.channel_parts);
    const int64_t most = CeilDiv(channels_.tiles(), s_.channel_parts);
    ForBlocks(b_, "block", mine, most, s_.block, [&](const Range& block) {
      b_.For("line", lines.begin, lines.end, 1, [&](const Expr& index) {
        const WindowLine line(b_, p_, index);
        if (ring_) PackRows(line, Equal(index, lines.begin), block);
        ForColumns([&](WindowTile tile) {
          ForTiles(b_, "c", channels_, block, [&](const Tile& c) {
            tile.channel = c.start;
            tile.channels = c.size;
            tile.locate = [&](const Expr& row) {
              return (ring_ ? RingRow(row, block) : DataRow(line, row)) + FirstInput(p_, c.start);
            };
            ComputeTile(b_, p_, x_, line, tile);
          });
        });
      });
    });
    plan.stages.push_back({b_.Finish(), items_ * Min(p_.open.Stops(), 1), slots_});
    return plan;
  }

 private:
  // Where the width is fixed, each tile at an edge has code of its own, with no branch.
  void ForColumns(const std::function<void(const WindowTile&)>& body) {
    const OpenWindowAxis& across = p_.open.across;
    const auto tile = [&](const Expr& x, int64_t columns, std::optional<Expr> edges, bool unrolls) {
      body({x, static_cast<int>(columns), 0, 0, nullptr, ring_ ? RingStride() : p_.window.channels,
            std::move(edges), unrolls});
    };
    const int64_t work =
        s_.columns * std::ssize(VectorsOf(p_, s_.channels)) * across.taps * p_.group_inputs();
    const bool is_fixed = Sizes{across.extent, across.before, across.after}.is_fixed();
    const std::vector<ColumnRun> runs =
        ColumnRuns(p_.window.across, s_.columns, is_fixed ? kMaxUnrolledWork / work : 0);
    for (const ColumnRun& run : runs) {
      b_.For("x", run.x, run.x + run.count * run.columns, run.columns,
             [&](const Expr& x) { tile(x, run.columns, run.x, true); });
    }
    if (!runs.empty()) return;
    b_.For("x", 0, b_.Index(across.Stops()), s_.columns, [&](const Expr& x) {
      const Expr left = x * across.stride - b_.Index(across.before);
      const int64_t span = (s_.columns - 1) * across.stride + across.Reach();
      const Expr is_inside =
          b_.Let("is_inside", (-1 < left) & (left < b_.Index(across.extent - span + 1)));
      b_.If(is_inside, [&] { tile(x, s_.columns, std::nullopt, false); });
      b_.If(!is_inside, [&] { tile(x, s_.columns, x, false); });
    });
  }

  // Those that the line before did not need.
  void PackRows(const WindowLine& line, const Expr& is_first, const Range& block) {
    const OpenWindowAxis& down = p_.open.down;
    const Expr top = b_.Let("top", line.y * down.stride - b_.Index(down.before));
    const Expr kept =
        Select(is_first | Equal(line.y, 0), 0, std::max<int64_t>(down.Reach() - down.stride, 0));
    const Expr end = Min(top + down.Reach(), b_.Index(down.extent));
    b_.For("row", Max(top + kept, 0), end, 1, [&](const Expr& row) {
      const Address from = b_.Let("from", DataRow(line, row));
      const Address to = b_.Let("to", RingRow(row, block));
      const Size& width = p_.open.across.extent;
      if (RingStride() == p_.window.channels) return Copy(from, to, width * RingStride());
      b_.For("x", 0, b_.Index(width), 1, [&](const Expr& x) {
        ForTiles(b_, "c", channels_, block, [&](const Tile& c) {
          const Expr first = FirstInput(p_, c.start);
          Copy(from + x * p_.window.channels + first, to + x * RingStride() + first,
               InputsFor(c.size));
        });
      });
    });
  }

  void Copy(const Address& from, const Address& to, const Size& count) {
    const int lanes = WindowLanes(p_).count;
    ForDepth(b_, {0, b_.Index(count)}, count, lanes, [&](const Expr& at, int live) {
      b_.Store(to + at, x_.Prepare(LoadVector(from + at, lanes, live)), live);
    });
  }

  int64_t InputsFor(int64_t outputs) const {
    return CeilDiv(std::min(outputs, p_.n), p_.group_outputs()) * p_.group_inputs();
  }

  Address DataRow(const WindowLine& line, const Expr& row) {
    return x_.data + (line.image * b_.Index(p_.open.down.extent) + row) *
                         b_.Index(p_.open.across.extent * p_.window.channels);
  }

  // The ring holds a block's channels of the latest rows.
  int64_t RingStride() const { return InputsFor(s_.block * s_.channels); }
  int64_t RingRows() const {
    const OpenWindowAxis& down = p_.open.down;
    return static_cast<int64_t>(
        std::bit_ceil<uint64_t>(std::min(down.Reach(), down.extent.high())));
  }
  int64_t RingRowSize() const {
    return RoundUpToOddLines(p_.open.across.extent.high() * RingStride(), x_.scalar);
  }
  // Where channel 0 would be.
  Address RingRow(const Expr& row, const Range& block) const {
    return *ring_ + (row % RingRows() * RingRowSize() - FirstInput(p_, block.begin * s_.channels));
  }

  const DirectProblem& p_;
  const DirectSchedule s_;
  const Axis channels_;
  const int64_t items_;
  const int64_t slots_;
  Builder b_{p_.is_pool() ? "pool" : "direct_conv"};
  const WindowOperands x_{b_, p_};
  std::optional<Address> ring_;
};

}  // namespace

DirectSchedule Clamped(const DirectProblem& p, DirectSchedule s) {
  s.columns = std::min(s.columns, p.window.across.Stops());
  s.channels = std::min(RoundUp(s.channels, WindowLanes(p).step), p.n);
  const int64_t tiles = CeilDiv(p.n, s.channels);
  s.row_parts = std::min(s.row_parts, p.batch * p.window.images * p.window.down.Stops());
  s.channel_parts = std::min(s.channel_parts, tiles);
  s.block = std::min(s.block, CeilDiv(tiles, s.channel_parts));
  return s;
}

Plan GenerateCpuDirect(const DirectProblem& problem, const DirectSchedule& schedule) {
  return CpuDirect(problem, schedule).Generate();
}

}  // namespace tiletune
