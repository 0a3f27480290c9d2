// A direct convolution or a pool as a shader, in which each thread has one register tile.
// Neighbouring threads have neighbouring channels, so that they read whole lines together.

#include <numeric>

#include "kernels/gen/gpu_character.h"
#include "kernels/gen/knob_table.h"
#include "kernels/ops/direct/window_tile.h"

namespace tiletune {
namespace {

// Of a thread: its floats, and the multiply-adds of one row of taps that are written out.
constexpr int64_t kMaxThreadSums = 256;
constexpr int64_t kMaxUnrolledOnGpu = 1024;

struct GpuDirectSchedule {
  int64_t columns = 1;
  int64_t channels = 1;
  int64_t threads = 1;
};

std::vector<Value> ThreadChannels(const DirectProblem& p) {
  const int64_t step = WindowLanes(p).step;
  std::set<Value> values;
  for (const int64_t steps : {1, 2, 4}) values.insert(Factors{std::gcd(steps, p.n / step) * step});
  return {values.begin(), values.end()};
}

// Add rows at the end: the log spells configs in this order.
const KnobTable<DirectProblem, GpuDirectSchedule>& GpuDirectTable() {
  using S = GpuDirectSchedule;
  static const KnobTable<DirectProblem, S> kTable = {
      {.name = "tile_w",
       .meanings = {"outputs of a row that a thread has"},
       .field = [](S& s) { return KnobField(s.columns); },
       .values = [](const DirectProblem&) { return EachOf(std::array{1, 2, 3, 4, 7, 8}); }},
      {.name = "tile_c",
       .meanings = {"channels that a thread has"},
       .field = [](S& s) { return KnobField(s.channels); },
       .values = ThreadChannels},
      {.name = "threads",
       .meanings = {"threads in a workgroup"},
       .field = [](S& s) { return KnobField(s.threads); },
       .values = [](const DirectProblem&) { return EachOf(std::array{16, 32, 64, 128, 256}); }},
  };
  return kTable;
}

// Every tile has as many channels.
GpuDirectSchedule GpuDirectScheduleOf(const DirectProblem& p, const Config& config) {
  GpuDirectSchedule s = GpuDirectTable().Overlay(config, {});
  const int64_t step = WindowLanes(p).step;
  s.columns = std::min(s.columns, p.window.across.Stops());
  s.channels = std::gcd(CeilDiv(s.channels, step), p.n / step) * step;
  return s;
}

Size TileCount(const DirectProblem& p, const GpuDirectSchedule& s) {
  return p.Lines() * CeilDiv(p.open.across.Stops(), s.columns) * (p.n / s.channels);
}

Plan GenerateGpuDirect(const DirectProblem& p, const GpuDirectSchedule& s) {
  Builder b(p.is_pool() ? "pool" : "direct_conv", s.threads);
  const WindowOperands operands(b, p);
  const auto& [images, down, across, channels] = p.open;
  const int64_t channel_tiles = p.n / s.channels;
  const Expr column_tiles = b.Index(CeilDiv(across.Stops(), s.columns));
  const Expr tile = b.Let("tile", b.item() * s.threads + b.slot());
  b.If(tile < b.Index(TileCount(p, s)), [&] {
    const WindowLine line(b, p, b.Let("line", tile / channel_tiles / column_tiles));
    const Expr x = b.Let("x", tile / channel_tiles % column_tiles * s.columns);
    const Expr channel = b.Let("channel", tile % channel_tiles * s.channels);
    const auto locate = [&](const Expr& row) {
      const Expr first =
          (line.image * b.Index(p.open.down.extent) + row) * b.Index(p.open.across.extent);
      return operands.data + first * p.window.channels + FirstInput(p, channel);
    };
    const bool unrolls =
        s.columns * s.channels * p.window.across.taps * p.group_inputs() <= kMaxUnrolledOnGpu;
    ComputeTile(b, p, operands, line,
                {x, static_cast<int>(s.columns), channel, s.channels, locate, p.window.channels, x,
                 unrolls});
  });
  return {.stages = {{b.Finish(), CeilDiv(TileCount(p, s), s.threads)}}};
}

// The sums, and the pixels and the weights of one row of the window.
int64_t DirectRegisters(const DirectProblem& p, const GpuDirectSchedule& s) {
  const WindowAxis& across = p.window.across;
  const int64_t channels = std::min(s.channels, kMaxThreadSums);
  const int64_t columns = std::min(s.columns, kMaxThreadSums);
  const int64_t taps = std::min<int64_t>(across.taps, 3);
  return columns * channels + (columns + taps) * CeilDiv(channels, p.group_outputs()) +
         taps * channels + 8;
}

double GpuDirectCost(const DirectProblem& p, const GpuDirectSchedule& s) {
  const GpuCharacter gpu = CharacterOf(p.target);
  const WindowAxis& across = p.window.across;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double sums = real(s.columns) * real(s.channels);
  const double pixels =
      real(std::min(s.columns * across.taps, (s.columns - 1) * across.stride + across.Reach()));
  const double loads =
      pixels * real(CeilDiv(s.channels, p.group_outputs())) + real(across.taps * s.channels);
  const double row =
      sums * real(across.taps) * std::max(1.0, sums / real(gpu.sums)) + loads * gpu.load;
  const double thread = row * real(p.window.down.taps * p.group_inputs()) + (sums + 8) * gpu.load;
  return thread *
         OccupiedThreads(p.target, Roughly(CeilDiv(TileCount(p, s), s.threads)), s.threads);
}

}  // namespace

Generator DirectOnVulkan(const DirectProblem& p) {
  const int64_t most = p.target.gpu->threads;
  const std::vector<Constraint> constraints = {
      {"threads", fmt::format("a workgroup may have {} threads", most),
       [=](const Config& config) { return GpuDirectScheduleOf(p, config).threads <= most; }},
      {"registers", fmt::format("a thread may have {} sums", kMaxThreadSums),
       [p](const Config& config) {
         const GpuDirectSchedule s = GpuDirectScheduleOf(p, config);
         return s.columns * s.channels <= kMaxThreadSums;
       }},
      {"turns", fmt::format("a thread's loops may take {} turns", kMaxShaderTurns),
       [p](const Config& /*config*/) {
         return p.window.down.taps * (1 + CeilDiv(p.window.across.taps, 4)) < kMaxShaderTurns;
       }}};
  const auto estimate = [p](const Config& config) {
    const GpuDirectSchedule s = GpuDirectScheduleOf(p, config);
    return WithSpills(p.target, DirectRegisters(p, s),
                      {GpuDirectCost(p, s), Spell(GpuDirectTable().ToConfig(p, s))});
  };
  const auto generate = [p](const Config& config, const Sizes& sizes) {
    DirectProblem opened = p;
    opened.open = Opened(p.window, sizes);
    return GenerateGpuDirect(opened, GpuDirectScheduleOf(p, config));
  };
  return OpenGenerator(SmallSpace(GpuDirectTable().KnobsFor(p), constraints, estimate), generate);
}

}  // namespace tiletune
