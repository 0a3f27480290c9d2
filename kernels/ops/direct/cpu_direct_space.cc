// The knobs of a direct convolution or a pool on a CPU, and what each choice of them would cost.

#include <algorithm>
#include <numeric>

#include "kernels/gen/knob_table.h"
#include "kernels/gen/work_items.h"
#include "kernels/ops/direct/cpu_direct.h"

namespace tiletune {
namespace {

constexpr int64_t kMaxTileVectors = 4;

int64_t VectorsInTile(const DirectProblem& p, const DirectSchedule& s) {
  const WindowLanes lanes(p);
  return CeilDiv(s.channels, lanes.step) * CeilDiv(lanes.step, lanes.count);
}

std::vector<Value> TileWidths(const DirectProblem& p) {
  std::set<Value> widths;
  for (const int64_t columns : {1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 20, 24}) {
    if (columns < p.target.isa.registers - 2)
      widths.insert(Factors{Axis::Balanced(p.window.across.Stops(), columns).size});
  }
  return {widths.begin(), widths.end()};
}

std::vector<Value> TileChannels(const DirectProblem& p) {
  std::set<Value> values;
  for (int64_t steps = 1; steps <= kMaxTileVectors; ++steps) {
    const int64_t channels = std::min(steps * WindowLanes(p).step, p.n);
    for (const int64_t block : {int64_t{1}, int64_t{2}, int64_t{4}, p.n})
      values.insert(Factors{std::min(block, CeilDiv(p.n, channels)), channels});
  }
  return {values.begin(), values.end()};
}

std::vector<Value> RowsOrChannels(const DirectProblem& p) {
  std::set<Value> parts = {Factors{1, 1}};
  for (const int64_t items : ItemCounts(p.target)) {
    parts.insert(Factors{std::min(items, p.Lines().high()), 1});
    parts.insert(Factors{1, std::min(items, CeilDiv(p.n, WindowLanes(p).step))});
  }
  return {parts.begin(), parts.end()};
}

// Add rows at the end: the log spells configs in this order.
const KnobTable<DirectProblem, DirectSchedule>& DirectTable() {
  using S = DirectSchedule;
  static const KnobTable<DirectProblem, S> kTable = {
      {.name = "tile_w",
       .meanings = {"outputs of a row in a register tile"},
       .field = [](S& s) { return KnobField(s.columns); },
       .values = TileWidths},
      {.name = "tile_c",
       .meanings = {"channel tiles in a cache block", "channels in a register tile"},
       .field = [](S& s) { return KnobField(s.block, s.channels); },
       .values = TileChannels,
       .extent = [](const DirectProblem& p) { return p.n; }},
      {.name = "pack",
       .meanings = {"whether a block's channels are copied side by side, or read in place"},
       .field = [](S& s) { return KnobField(s.pack); },
       .values = [](const DirectProblem&) { return EachOf(kNoOrYes); }},
      {.name = "parts",
       .meanings = {"work items across the rows", "across the channels"},
       .field = [](S& s) { return KnobField(s.row_parts, s.channel_parts); },
       .values = RowsOrChannels,
       .applies = [](const DirectProblem& p) { return p.target.threads > 1; }},
  };
  return kTable;
}

DirectSchedule DirectScheduleOf(const DirectProblem& p, const Config& config) {
  return Clamped(p, DirectTable().Overlay(config, {}));
}

// Of a vector of pixels. Those that crowd into a few sets of the first-level cache, or that a block
// has too many of, come from the second.
double LoadCycles(const DirectProblem& p, const DirectSchedule& s) {
  constexpr int64_t kWayBytes = 4096;
  const auto& [images, down, across, channels] = p.window;
  const int64_t bytes = s.pack ? SizeOf(WindowLanes(p).scalar) : TraitsOf(p.dtype.data).bytes;
  const int64_t in_block =
      CeilDiv(s.block * s.channels, p.group_outputs()) * p.group_inputs() * bytes;
  const int64_t stride = s.pack ? in_block : channels * bytes;
  const int64_t crowding =
      std::max<int64_t>(std::gcd(stride, kWayBytes) / std::max(in_block, kLineBytes), 1);
  const int64_t held = std::min(down.taps, down.extent) * across.extent *
                       std::max(in_block, s.pack ? 0 : kLineBytes);
  const bool is_split = stride % kLineBytes != 0 && WindowLanes(p).groups_per_vector > 1;
  return (held * crowding > p.target.l1_bytes ? 1.2 : 0.5) * (is_split ? 1.3 : 1);
}

double WindowTileCycles(const DirectProblem& p, const DirectSchedule& s) {
  const WindowLanes lanes(p);
  const WindowAxis& across = p.window.across;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const int64_t vectors = VectorsInTile(p, s);
  const int64_t held = HeldTaps(p, s.columns, vectors);
  const int64_t span = (s.columns - 1) * across.stride + (held - 1) * across.dilation + 1;
  const int64_t sources = p.groups == 1 ? 1 : CeilDiv(s.channels, lanes.step);
  const double pixels =
      real(sources * CeilDiv(across.taps, held) * std::min(span, s.columns * held));
  const double weights = p.is_pool() ? 0 : real(vectors * across.taps);
  const double multiplies = real(s.columns * vectors * across.taps);
  const bool is_narrow = ir::ScalarOf(p.dtype.data) != lanes.scalar;
  const bool is_shuffled = lanes.groups_per_vector > 1 && p.group_inputs() * p.group_outputs() > 1;
  const double others = pixels * ((is_narrow && !s.pack ? 3 : 0) + (is_shuffled ? 1 : 0)) +
                        (is_narrow ? 2 * weights : 0);
  const double loads = pixels * LoadCycles(p, s) + weights / 2;
  const double latency = 4 * real(across.taps);
  const double spills =
      real(std::max<int64_t>(s.columns * vectors + 4 - p.target.isa.registers, 0));
  const double row =
      std::max({multiplies / 2, (multiplies + others) / 3, loads, latency}) + loads / 4;
  const double rows = real(std::min(p.window.down.taps, p.window.down.extent));
  return rows * (row * real(p.group_inputs()) * (1 + spills) + 3) +
         1.5 * real(s.columns * vectors) + 8;
}

double DirectCycles(const DirectProblem& p, const DirectSchedule& s) {
  const auto& [images, down, across, channels] = p.window;
  const int64_t lines = CeilDiv(p.batch * images * down.Stops(), s.row_parts);
  const int64_t tiles = CeilDiv(CeilDiv(p.n, s.channels), s.channel_parts);
  double cycles = static_cast<double>(lines * tiles * CeilDiv(across.Stops(), s.columns)) *
                  WindowTileCycles(p, s);
  // Short runs of a pixel's channels come slowly from further away.
  const int64_t run = s.block * s.channels;
  const double scatter =
      run >= p.n ? 0 : 1.0 * kLineBytes / static_cast<double>(run * TraitsOf(p.dtype.data).bytes);
  const int64_t rows_in =
      std::min(lines * down.stride + down.Reach(), p.batch * images * down.extent);
  const double vectors_in = static_cast<double>(rows_in * across.extent * tiles) *
                            static_cast<double>(p.groups == 1 ? channels : s.channels) /
                            WindowLanes(p).count;
  cycles += vectors_in * ((s.pack ? 1.5 : 0) + scatter);
  // The layers on either side share out rows, so each thread has those in its own cache.
  if (s.channel_parts > 1) cycles += 2 * vectors_in;
  return CyclesOnThreads(cycles, s.row_parts * s.channel_parts, p.target);
}

std::vector<Constraint> DirectConstraints(const DirectProblem& p) {
  const int64_t registers = p.target.isa.registers;
  const auto sums = [p](const Config& config) {
    const DirectSchedule s = DirectScheduleOf(p, config);
    return static_cast<double>(s.columns) * static_cast<double>(VectorsInTile(p, s));
  };
  const auto most = static_cast<double>(registers);
  return {{"registers",
           fmt::format("a register tile may have {} vectors of sums, twice what {} holds",
                       2 * registers, p.target.isa.name),
           [=](const Config& config) { return sums(config) <= 2 * most; }},
          AtMostMaxParts([p](const Config& config) {
            const DirectSchedule s = DirectScheduleOf(p, config);
            return s.row_parts * s.channel_parts;
          }),
          {"no_spills",
           fmt::format("a tile and its operands should fit in {} registers", registers),
           [=](const Config& config) {
             const DirectSchedule s = DirectScheduleOf(p, config);
             return sums(config) + 4 <= most ||
                    (s.columns == 1 && s.channels <= WindowLanes(p).step);
           },
           {"tile_w", "tile_c"}}};
}

}  // namespace

Generator DirectOnCpu(const DirectProblem& p) {
  const auto estimate = [p](const Config& config) {
    const DirectSchedule s = DirectScheduleOf(p, config);
    return CostEstimate{DirectCycles(p, s), Spell(DirectTable().ToConfig(p, s))};
  };
  const auto generate = [p](const Config& config, const Sizes& sizes) {
    DirectProblem opened = p;
    opened.open = Opened(p.window, sizes);
    return GenerateCpuDirect(opened, DirectScheduleOf(p, config));
  };
  return OpenGenerator(SmallSpace(DirectTable().KnobsFor(p), DirectConstraints(p), estimate),
                       generate);
}

}  // namespace tiletune
