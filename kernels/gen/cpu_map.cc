#include "kernels/gen/cpu_map.h"

#include <algorithm>

#include "common/arithmetic.h"
#include "kernels/gen/map_axes.h"
#include "kernels/gen/map_schedule.h"
#include "kernels/gen/pieces.h"
#include "kernels/gen/term_writer.h"

namespace tiletune {
namespace {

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
  CpuMap(const Map& map, const Target& target, const Config& config)
      : map_(Simplify(map)),
        out_(b_.Bind("out", ir::ScalarOf(map.term.element()))),
        writer_(b_, target.isa.lanes, BindTensors(b_, map.term, map.term)) {
    const MapSchedule s = ScheduleFor(map_, target, config);
    lanes_ = s.lanes == LaneAxis::kReduced ? 1
             : s.lanes == LaneAxis::kLast  ? LanesFor(map_, target.isa)
                                           : target.isa.lanes;
    if (s.lanes == LaneAxis::kSource) {
      lane_axis_ = SourceAxisOf(map_).value();
      map_.unroll.back() = std::clamp<int64_t>(map_.shape.back().high(), 1, lanes_);
    } else {
      if (map_.shape.size() > 1) map_.unroll[map_.shape.size() - 2] = s.rows;
      map_.unroll.back() = s.vectors;
    }
    ShareOut(s.threads, target);
  }

  Stage Generate() {
    Nest(0, {{PlaceOf(map_, PositionsIn(map_.shape))}, {map_.term}}, 1);
    return {b_.Finish(), items_ * Min(ElementCount(map_.shape), 1), slots_};
  }

 private:
  void ShareOut(int64_t threads, const Target& target) {
    const int64_t wanted =
        threads * (target.speeds.empty() || threads == 1 ? 1 : kItemsOfAnUnlikeCore);
    const Size count = ElementCount(map_.shape);
    const double work = CountOperations(map_) / kMinWorkOfAnItem;
    items_ = map_.is_fixed() ? std::min(static_cast<int64_t>(std::max(work, 2.0)), wanted)
                             : Clamp(count / static_cast<int64_t>(std::clamp(
                                                 Roughly(count) / work, 1.0, kMinWorkOfAnItem)),
                                     1, wanted);
    Shape turns;
    for (int axis = 0; const Size& extent : map_.shape)
      turns.push_back(CeilDiv(static_cast<int64_t>(Roughly(extent)), StepOf(axis++)));
    const int64_t most = items_.high();
    const auto divides_evenly = [&](int64_t n) { return n % most == 0 || n >= 4 * most; };
    auto shared = std::ranges::find_if(turns, divides_evenly);
    if (shared == turns.end()) shared = std::ranges::max_element(turns);
    shared_axis_ = static_cast<int>(shared - turns.begin());
    items_ = Min(items_, Max(CeilDiv(map_.shape[shared_axis_], StepOf(shared_axis_)), 1));
    slots_ = std::min(items_.high(), threads);
  }

  void Nest(int axis, const Elements& elements, int64_t pieces) {
    if (axis == std::ssize(map_.shape)) {
      if (lane_axis_ + 1 < axis)
        return writer_.StoreAcross(out_, elements.offsets[0], elements.values);
      for (size_t i = 0; i < elements.values.size(); ++i)
        writer_.Store(out_, elements.offsets[i], elements.values[i]);
      return;
    }
    const Size& extent = map_.shape[axis];
    const std::vector<Piece> cut = PiecesAlong(
        elements.values, axis, extent, extent == map_.unroll[axis] ? 1 : kMaxPieces / pieces);
    pieces *= std::ssize(cut);
    const int64_t step = StepOf(axis);
    for (const auto& [begin, end, values] : cut) {
      const Elements within{elements.offsets, values};
      const Size turns = FloorDiv(end - begin, step);
      Size rest = end - begin - turns * step;
      Loop(axis, within, {begin, step, turns}, pieces);
      // What a run leaves over is single vectors and part of one, or else is taken one by one.
      if (!rest.is_fixed() && WidthOf(axis) > 1 && step > WidthOf(axis)) {
        Loop(axis, within, {end - rest, WidthOf(axis), rest / WidthOf(axis)}, pieces);
        rest = (end - begin) % WidthOf(axis);
      }
      const bool is_one_turn = rest.is_fixed() || WidthOf(axis) > 1;
      Loop(axis, within,
           is_one_turn ? Stretch{end - rest, rest, Min(rest, 1)} : Stretch{end - rest, 1, rest},
           pieces);
    }
  }

  // A step that is not fixed is taken once at most.
  struct Stretch {
    Size begin;
    Size step;
    Size turns;
  };

  void Loop(int axis, const Elements& elements, const Stretch& stretch, int64_t pieces) {
    if (stretch.turns.high() <= 0) return;
    const Term turn = stretch.step.is_fixed() ? PositionOn(axis, stretch.turns) : 0;
    Elements together;
    for (int64_t at = 0; at < stretch.step.high(); at += WidthOf(axis)) {
      const Term lane = PositionOn(kLaneAxis, Min(WidthOf(axis), stretch.step - at));
      const Substitution here = {{axis, turn * stretch.step + (stretch.begin + at) + lane}};
      for (const Term& offset : elements.offsets)
        together.offsets.push_back(Substitute(offset, here));
      for (const Term& value : elements.values) together.values.push_back(Substitute(value, here));
    }
    const bool is_shared = items_ != 1 && axis == shared_axis_;
    writer_.IfAny(stretch.turns, [&] {
      const Expr begin = is_shared ? FirstTurnOf(b_.item(), stretch) : 0;
      const Expr end = is_shared ? FirstTurnOf(b_.item() + 1, stretch) : b_.Index(stretch.turns);
      writer_.For(turn, begin, end, together.values, [&] { Nest(axis + 1, together, pieces); });
    });
  }

  // An item takes the turns that start within its share of the axis.
  Expr FirstTurnOf(const Expr& item, const Stretch& stretch) {
    const Size& extent = map_.shape[shared_axis_];
    const int64_t step = stretch.step.high();
    const Expr start = item * b_.Index(extent / items_) + Min(item, b_.Index(extent % items_));
    const Expr turn = (Max(start - b_.Index(stretch.begin), 0) + (step - 1)) / step;
    return b_.Let("turn", Min(turn, b_.Index(stretch.turns)));
  }

  int64_t WidthOf(int axis) const { return axis == lane_axis_ ? lanes_ : 1; }
  int64_t StepOf(int axis) const { return map_.unroll[axis] * WidthOf(axis); }

  Map map_;
  int lane_axis_ = static_cast<int>(map_.shape.size()) - 1;
  int lanes_ = 1;
  Builder b_{"map"};
  const Address out_;
  TermWriter writer_;
  int shared_axis_ = 0;
  Size items_ = 1;
  int64_t slots_ = 1;
};

}  // namespace

Stage GenerateCpuMap(const Map& map, const Target& target, const Config& config) {
  return CpuMap(map, target, config).Generate();
}

}  // namespace tiletune
