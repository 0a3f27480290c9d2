#include "kernels/gen/cpu_map.h"

#include <algorithm>

#include "common/arithmetic.h"
#include "kernels/gen/map_axes.h"
#include "kernels/gen/term_writer.h"

namespace tiletune {
namespace {

// In operations on single elements. Less is not worth waking a thread for.
constexpr double kMinWorkOfAnItem = 40000;

// Where cores differ, the fast ones then take more.
constexpr int kItemsOfAnUnlikeCore = 4;

// Cutting every axis at its guards multiplies the code. Beyond this, guards stay as branches.
constexpr int64_t kMaxPieces = 81;

// Elements that are computed together.
struct Elements {
  Terms offsets;
  Terms values;
};

class CpuMap {
 public:
  CpuMap(const Map& map, const Target& target)
      : map_(Simplify(map)),
        lanes_(SuitsLanes(map_) ? target.isa.lanes : 1),
        out_(b_.Bind("out", ir::ScalarOf(map.term.element()))),
        writer_(b_, target.isa.lanes, BindTensors(b_, map.term, map.term)) {
    const int wanted = target.threads * (target.speeds.empty() ? 1 : kItemsOfAnUnlikeCore);
    items_ = static_cast<int64_t>(
        std::clamp<double>(CountOperations(map_) / kMinWorkOfAnItem, 1, wanted));
    Shape turns;
    for (int axis = 0; const int64_t extent : map_.shape)
      turns.push_back(CeilDiv(extent, StepOf(axis++)));
    const auto divides_evenly = [&](int64_t n) { return n % items_ == 0 || n >= 4 * items_; };
    auto shared = std::ranges::find_if(turns, divides_evenly);
    if (shared == turns.end()) shared = std::ranges::max_element(turns);
    shared_axis_ = static_cast<int>(shared - turns.begin());
    items_ = std::min(items_, *shared);
    slots_ = std::min<int64_t>(items_, target.threads);
  }

  Stage Generate() {
    Nest(0, {{OffsetOf(map_.shape, PositionsIn(map_.shape))}, {map_.term}}, 1);
    return {b_.Finish(), items_, slots_};
  }

 private:
  void Nest(int axis, const Elements& elements, int64_t pieces) {
    if (axis == std::ssize(map_.shape)) {
      for (size_t i = 0; i < elements.values.size(); ++i)
        writer_.Store(out_, elements.offsets[i], elements.values[i]);
      return;
    }
    const int64_t extent = map_.shape[axis];
    std::vector<int64_t> cuts = CutsAlong(elements.values, axis, extent);
    if (map_.unroll[axis] == extent || pieces * (std::ssize(cuts) - 1) > kMaxPieces)
      cuts = {0, extent};
    pieces *= std::ssize(cuts) - 1;
    const int64_t step = StepOf(axis);
    for (size_t i = 1; i < cuts.size(); ++i) {
      const int64_t turns = (cuts[i] - cuts[i - 1]) / step;
      const int64_t rest = cuts[i - 1] + turns * step;
      if (turns > 0) Loop(axis, elements, {cuts[i - 1], step, turns}, pieces);
      if (rest < cuts[i]) Loop(axis, elements, {rest, cuts[i] - rest, 1}, pieces);
    }
  }

  struct Stretch {
    int64_t begin;
    int64_t step;
    int64_t turns;
  };

  void Loop(int axis, const Elements& elements, const Stretch& stretch, int64_t pieces) {
    const Term turn = PositionOn(axis, stretch.turns);
    Elements together;
    for (int64_t at = 0; at < stretch.step; at += WidthOf(axis)) {
      const Term lane = PositionOn(kLaneAxis, std::min(WidthOf(axis), stretch.step - at));
      const Substitution here = {{axis, turn * stretch.step + (stretch.begin + at) + lane}};
      for (const Term& offset : elements.offsets)
        together.offsets.push_back(Substitute(offset, here));
      for (const Term& value : elements.values) together.values.push_back(Substitute(value, here));
    }
    const bool is_shared = items_ > 1 && axis == shared_axis_;
    const Expr begin = is_shared ? FirstTurnOf(b_.item(), stretch) : 0;
    const Expr end = is_shared ? FirstTurnOf(b_.item() + 1, stretch) : stretch.turns;
    writer_.For(turn, begin, end, together.values, [&] { Nest(axis + 1, together, pieces); });
  }

  // An item takes the turns that start within its share of the axis.
  Expr FirstTurnOf(const Expr& item, const Stretch& stretch) {
    const int64_t extent = map_.shape[shared_axis_];
    const Expr start = item * (extent / items_) + Min(item, extent % items_);
    const Expr turn = (Max(start - stretch.begin, 0) + (stretch.step - 1)) / stretch.step;
    return b_.Let("turn", Min(turn, stretch.turns));
  }

  int64_t WidthOf(int axis) const { return axis + 1 == std::ssize(map_.shape) ? lanes_ : 1; }
  int64_t StepOf(int axis) const { return map_.unroll[axis] * WidthOf(axis); }

  const Map map_;
  const int lanes_;
  Builder b_{"map"};
  const Address out_;
  TermWriter writer_;
  int shared_axis_ = 0;
  int64_t items_ = 1;
  int64_t slots_ = 1;
};

}  // namespace

Stage GenerateCpuMap(const Map& map, const Target& target) {
  return CpuMap(map, target).Generate();
}

}  // namespace tiletune
