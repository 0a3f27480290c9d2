#include "kernels/gen/gpu_map.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "common/arithmetic.h"
#include "common/text.h"
#include "kernels/gen/map_axes.h"
#include "kernels/gen/term_writer.h"

namespace tiletune {
namespace {

// Every Vulkan device allows this many.
constexpr int64_t kThreads = 64;
constexpr int kLanes = 4;

// The shares that a thread combines between two barriers. A team is a power of this.
constexpr int64_t kRadix = 8;

// With this many rows a GPU is busy without teams.
constexpr int64_t kManyRows = 4096;

// Half of the turns after which lavapipe silently ends a shader's loops.
constexpr int64_t kMaxTurns = 32768;

// Each has up to two vectors a thread in shared memory, of which any GPU has 16 KiB.
constexpr size_t kMaxTeamReductions = 8;

// A thread's team within its workgroup, and its place within that.
constexpr int kTeamAxis = kLaneAxis - 1;
constexpr int kMemberAxis = kLaneAxis - 2;

// An index that is looked up is known to be in range, so of an int64 the low half will do.
Term WithShortIndices(const Term& term) {
  return Rewrite(term, [](const Term& part) {
    const auto* lookup = part.As<Lookup>();
    if (lookup == nullptr || part[0].element() == Element::kI32) return part;
    const Term& wide = part[0];
    if (wide.Calls(Function::kCast)) return LookUp(Cast(wide[0], Element::kI32), *lookup);
    const auto* read = wide.As<Read>();
    if (read == nullptr) return part;
    const Read halves{read->tensor, {ElementCount(read->shape), 2}};
    return LookUp({halves, Element::kI32, {OffsetOf(wide), 0}}, *lookup);
  });
}

int64_t TurnsOf(const Term& term) {
  int64_t turns = 0;
  for (const Term& part : Subterms(term))
    turns += part.As<Reduction>() != nullptr ? LengthOf(part).high() : 0;
  return turns;
}

// A shader stores a vector only at a multiple of its size.
bool HasAlignedRows(const Map& map) {
  const auto is_aligned = [](const Size& x) { return ContentOf(x) % kLanes == 0; };
  return is_aligned(map.shape.back()) &&
         (map.strides.empty() ||
          (is_aligned(map.start) && map.strides.back() == 1 &&
           std::all_of(map.strides.begin(), map.strides.end() - 1, is_aligned)));
}

// How the map is shared among threads.
struct Division {
  explicit Division(const Map& whole)
      : map(Simplify(
            {whole.shape, WithShortIndices(whole.term), whole.unroll, whole.strides, whole.start})),
        lanes(HasAlignedRows(map) && SuitsLanes(map) ? kLanes : 1) {
    const Terms reductions = OpenReductions(map.term);
    size_t level = reductions.empty() ? map.shape.size() : 0;
    int64_t longest = 1;
    for (const Term& reduction : reductions) {
      level = std::max(level, LevelOf(reduction));
      longest = std::max(longest, LengthOf(reduction).usual());
    }
    if (!reductions.empty()) map.unroll.assign(map.shape.size(), 1);
    for (size_t axis = 0; axis < map.shape.size(); ++axis)
      (axis < level ? rows : along).push_back(CeilDiv(map.shape[axis], StepOf(axis)));

    const int64_t work = std::max(longest, ElementCount(along).usual());
    const bool is_busy = along.empty() && lanes > 1 && ElementCount(rows).usual() >= kManyRows;
    if (reductions.size() > kMaxTeamReductions || (is_busy && work < kManyRows)) return;
    while (team < kThreads && work >= team * kRadix * kLanes) team *= kRadix;
  }

  int64_t WidthOf(size_t axis) const { return axis + 1 == map.shape.size() ? lanes : 1; }
  int64_t StepOf(size_t axis) const { return map.unroll[axis] * WidthOf(axis); }

  // The most that one thread's loops may take.
  int64_t Turns() const {
    int64_t shared = 0;
    for (const Term& reduction : OpenReductions(map.term)) shared += LengthOf(reduction).high();
    return shared / team +
           CeilDiv(ElementCount(along).high(), team) * (1 + TurnsOf(map.term) - shared);
  }

  Map map;
  int lanes;
  // The steps along the axes that tell rows apart, and along the rest.
  Sizes rows;
  Sizes along;
  int64_t team = 1;
};

class GpuMap {
 public:
  GpuMap(const Map& map, Division division)
      : d_(std::move(division)),
        out_(b_.Bind("out", ir::ScalarOf(map.term.element()))),
        writer_(b_, kLanes, BindTensors(b_, map.term, d_.map.term), Dialect::kShader) {}

  // Threads past the last row repeat an earlier one, so that they too reach the barriers.
  Stage Generate() {
    const Size rows = ElementCount(d_.rows);
    const int64_t teams = kThreads / d_.team;
    const Expr row = b_.Let("row", b_.item() * teams + b_.slot() / d_.team);
    writer_.Fix(team_, b_.slot() / d_.team);
    writer_.Fix(member_, b_.slot() % d_.team);
    for (auto steps = d_.rows.begin(); steps != d_.rows.end(); ++steps) {
      const Expr stride = b_.Index(ElementCount(Sizes(steps + 1, d_.rows.end())));
      writer_.Fix(PositionOn(static_cast<int>(steps - d_.rows.begin()), *steps),
                  row / stride % b_.Index(*steps));
    }
    const Expr is_row =
        b_.Let("is_row", rows % teams == 0 ? ir::Splat(1, ir::kBool) : row < b_.Index(rows));

    const Shape unrolled = d_.map.unroll;
    for (int64_t i = 0; i < ElementCount(unrolled); ++i) WriteRow(is_row, IndicesOf(unrolled, i));
    return {b_.Finish(), CeilDiv(rows, teams) * Min(ElementCount(d_.along), 1)};
  }

 private:
  // `neighbour` says which of the elements that a thread computes together this is.
  void WriteRow(Expr is_wanted, const Terms& neighbour) {
    const Sizes& shape = d_.map.shape;
    const Size length = ElementCount(d_.along);
    const Term turn = PositionOn(static_cast<int>(d_.rows.size()), CeilDiv(length, d_.team));
    const Term place = turn * d_.team + member_;
    Terms at = PositionsIn(d_.rows);
    std::ranges::copy(IndicesOf(d_.along, place), std::back_inserter(at));
    for (size_t axis = 0; axis < at.size(); ++axis) {
      at[axis] = at[axis] * d_.map.unroll[axis] + neighbour[axis];
      if (d_.map.unroll[axis] > 1)
        is_wanted = is_wanted & writer_.IsWithin(at[axis], shape[axis] / d_.WidthOf(axis));
    }
    at.back() = at.back() * d_.lanes + PositionOn(kLaneAxis, d_.lanes);

    const Term value = Cooperate(ElementAt(d_.map, at));
    const auto store = [&] {
      writer_.StoreIf(is_wanted & writer_.IsWithin(place, length), out_, PlaceOf(d_.map, at),
                      value);
    };
    turn.axes() == 0 ? store() : writer_.For(turn, 0, b_.Index(ExtentOf(turn)), {value}, store);
  }

  // The term, with its reductions worked out by the team and read from shared memory.
  Term Cooperate(Term term) {
    while (d_.team > 1 && !OpenReductions(term).empty()) {
      const Term reduction = OpenReductions(term).front();
      Term total = ShareOf(reduction);
      for (int64_t apart = 1; apart < d_.team; apart *= kRadix)
        total = Exchange(reduction.As<Reduction>()->function, total, apart);
      term = Replace(term, reduction, total);
    }
    return term;
  }

  // What this thread combines alone. Neighbours take neighbouring runs.
  Term ShareOf(const Term& reduction) const {
    const Function function = reduction.As<Reduction>()->function;
    const Terms positions(reduction.args().begin() + 1, reduction.args().end());
    Sizes extents = ExtentsOf(reduction);
    const int64_t run =
        !reduction.Uses(kLaneAxis) && ContentOf(extents.back()) % kLanes == 0 ? kLanes : 1;
    extents.back() = extents.back() / run;
    const Size runs = ElementCount(extents);
    return Reduce(function, {CeilDiv(runs, d_.team), run}, [&](const Terms& step) {
      const Term which = step[0] * d_.team + member_;
      Terms at = IndicesOf(extents, which);
      at.back() = at.back() * run + step[1];
      Substitution here;
      for (size_t i = 0; i < at.size(); ++i) here.emplace(AxisOf(positions[i]), at[i]);
      return Guarded(which, runs, Substitute(reduction[0], here),
                     Neutral(function, reduction.element()));
    });
  }

  // Combines the values of kRadix members that are so far apart. Each of them gets the result.
  Term Exchange(Function function, const Term& own, int64_t apart) {
    const int tensor = --last_shared_;
    const Shape shape = {kThreads, own.Uses(kLaneAxis) ? d_.lanes : 1};
    const Term lane = PositionOn(kLaneAxis, shape[1]);
    const Term me = team_ * d_.team + member_;
    const Address shared = b_.Share("shares", ir::ScalarOf(own.element()), ElementCount(shape));
    writer_.Define(tensor, shared);
    writer_.Store(shared, OffsetOf(shape, {me, lane}), own);
    b_.Barrier();
    const Term first = me - Remainder(FloorDivide(member_, apart), kRadix) * apart;
    Term total = Neutral(function, own.element());
    for (int64_t i = 0; i < kRadix; ++i) {
      const Term other(Read{tensor, shape}, own.element(), {first + i * apart, lane});
      total = Apply(function, {total, other});
    }
    return total;
  }

  const Division d_;
  Builder b_{"map", kThreads};
  const Address out_;
  TermWriter writer_;
  const Term team_ = PositionOn(kTeamAxis, kThreads / d_.team);
  const Term member_ = PositionOn(kMemberAxis, d_.team);
  // Shared arrays are read as tensors with negative numbers.
  int last_shared_ = 0;
};

}  // namespace

size_t LevelOf(const Term& reduction) { return std::bit_width(reduction.axes() & kOwnAxes); }

std::optional<std::string> WhyNotOnGpu(const Map& map, const GpuLimits& gpu) {
  const Division division(map);
  const Terms parts = Subterms(division.map.term);
  for (const Term& part : parts | std::views::reverse) {
    if (std::optional<std::string> reason = WhyNotInShader(part)) return reason;
  }
  const Terms reads = TensorsRead(map.term);
  if (std::ssize(reads) + 1 > gpu.buffers) {
    return fmt::format("it has {} tensors, and the GPU's maxPerStageDescriptorStorageBuffers is {}",
                       reads.size() + 1, gpu.buffers);
  }
  int64_t largest = ElementCount(map.shape).high() * TraitsOf(map.term.element()).bytes;
  for (const Term& read : reads) {
    largest = std::max<int64_t>(
        largest, ElementCount(read.As<Read>()->shape).high() * TraitsOf(read.element()).bytes);
  }
  if (largest > gpu.buffer_bytes) {
    return fmt::format("it has a tensor of {}, and the GPU's maxStorageBufferRange is {}",
                       FormatBytes(static_cast<double>(largest)),
                       FormatBytes(static_cast<double>(gpu.buffer_bytes)));
  }

  if (division.Turns() > kMaxTurns) return "it reduces too many values for one workgroup";
  return std::nullopt;
}

std::vector<Config> OtherGpuMapConfigs(const Map& map) {
  Division division(map);
  const size_t reductions = OpenReductions(division.map.term).size();
  if (reductions == 0 || reductions > kMaxTeamReductions) return {};
  std::vector<Config> configs;
  const int64_t usual = division.team;
  for (division.team = 1; division.team <= kThreads; division.team *= kRadix) {
    if (division.team != usual && division.Turns() <= kMaxTurns)
      configs.push_back({{"team", Factors{division.team}}});
  }
  return configs;
}

Stage GenerateGpuMap(const Map& map, const Config& config) {
  Division division(map);
  if (const Value* team = Find(config, "team")) division.team = std::get<Factors>(*team).front();
  return GpuMap(map, division).Generate();
}

}  // namespace tiletune
