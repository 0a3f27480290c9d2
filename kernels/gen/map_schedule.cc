#include "kernels/gen/map_schedule.h"

#include <algorithm>

#include "kernels/gen/knob_table.h"
#include "kernels/gen/map_axes.h"
#include "kernels/gen/term_writer.h"
#include "kernels/map/byte_table.h"

namespace tiletune {
namespace {

constexpr auto kLaneAxes = std::to_array<std::string_view>({"last", "source", "reduced"});
// Beyond this, the code of neighbours that are computed together grows too long.
constexpr size_t kMaxTermsTogether = 2000;
// A norm of rows up to this long mostly waits for its own sums.
constexpr int64_t kShortRow = 1024;

struct MapProblem {
  const Map& map;
  const Target& target;

  int last() const { return static_cast<int>(map.shape.size()) - 1; }
  // Winograd's transforms come with theirs, and an append has none.
  bool can_unroll(int64_t times) const {
    return map.strides.empty() &&
           Subterms(map.term).size() * ElementCount(map.unroll) * times <= kMaxTermsTogether;
  }
};

std::vector<Value> LaneAxes(const MapProblem& p) {
  std::vector<Value> values = {"last"};
  if (SourceAxisOf(p.map)) values.emplace_back("source");
  const auto lies_along_itself = [](const Term& reduction) {
    return WalkAlong(reduction[0], AxisOf(reduction.args().back())).contiguous > 0;
  };
  if (std::ranges::any_of(OpenReductions(p.map.term), lies_along_itself))
    values.emplace_back("reduced");
  return values;
}

std::vector<Value> UnrollsWithin(const MapProblem& p, const Size& turns) {
  std::vector<Value> values;
  for (const int64_t times : {4, 2, 1}) {
    if (times <= turns.usual() && p.can_unroll(times)) values.emplace_back(Factors{times});
  }
  return values;
}

const KnobTable<MapProblem, MapSchedule>& MapTable() {
  using S = MapSchedule;
  static const KnobTable<MapProblem, S> kTable = {
      {.name = "threads",
       .field = [](S& s) { return KnobField(s.threads); },
       .values = [](const MapProblem& p) { return EachOf(std::array{1, p.target.threads}); },
       .applies = [](const MapProblem& p) { return p.target.threads > 1; }},
      {.name = "rows",
       .field = [](S& s) { return KnobField(s.rows); },
       .values = [](const MapProblem& p) { return UnrollsWithin(p, p.map.shape[p.last() - 1]); },
       .applies = [](const MapProblem& p) { return p.last() > 0; }},
      {.name = "vectors",
       .field = [](S& s) { return KnobField(s.vectors); },
       .values =
           [](const MapProblem& p) {
             return UnrollsWithin(p, p.map.shape.back() / LanesFor(p.map, p.target.isa));
           }},
      {.name = "lanes",
       .field = [](S& s) { return KnobField(s.lanes, kLaneAxes); },
       .values = LaneAxes},
  };
  return kTable;
}

MapSchedule UsualSchedule(const MapProblem& p) {
  const Map& map = p.map;
  MapSchedule s{.lanes = SuitsLanes(map) ? LaneAxis::kLast : LaneAxis::kReduced,
                .rows = p.last() > 0 ? map.unroll[p.last() - 1] : 1,
                .vectors = map.unroll.back()};
  if (SourceAxisOf(map)) s.lanes = LaneAxis::kSource;
  const Terms reductions = OpenReductions(map.term);
  const bool waits = reductions.size() > 2 && LengthOf(reductions[0]).usual() <= kShortRow &&
                     !reductions[0].Uses(p.last());
  if (waits && p.last() > 0 && map.shape[p.last() - 1].usual() >= 16 && p.can_unroll(4)) s.rows = 4;
  const bool is_large = !map.is_fixed() || CountOperations(map) >= 2 * kMinWorkOfAnItem;
  s.threads = is_large ? p.target.threads : 1;
  return s;
}

}  // namespace

std::optional<int> SourceAxisOf(const Map& map) {
  const int last = static_cast<int>(map.shape.size()) - 1;
  if (map.term.reduced_axes() != 0 || !map.strides.empty() || ElementCount(map.unroll) > 1)
    return std::nullopt;
  const int apart = WalkAlong(map.term, last).scattered;
  const auto is_guard_along = [](int axis) {
    return [axis](const Term& part) {
      return part.As<Guard>() != nullptr && part[0].Uses(axis) && part[0].axes() != Only(axis);
    };
  };
  for (int axis = last - 1; axis >= 0; --axis) {
    const Walk walk = WalkAlong(map.term, axis);
    const bool is_longer = map.shape[axis].usual() >= std::min<int64_t>(map.shape[last].usual(), 8);
    if (walk.contiguous > 0 && walk.scattered < apart && is_longer &&
        Subterms(map.term).size() * 16 <= kMaxTermsTogether &&
        std::ranges::none_of(Subterms(map.term), is_guard_along(axis)))
      return axis;
  }
  return std::nullopt;
}

// Where all is bytes that lie side by side, four times as many fit.
int LanesFor(const Map& map, const Isa& isa) {
  const int last = static_cast<int>(map.shape.size()) - 1;
  const Term term = KeyOfTable(map.term).value_or(map.term);
  const auto suits = [&](const Term& part) {
    if (part.As<Guard>() != nullptr && part[0].Uses(last)) return false;
    return part.is_index() || !part.Uses(last) || IsByte(part.element());
  };
  const bool is_bytes =
      std::ranges::all_of(Subterms(term), suits) && WalkAlong(term, last).scattered == 0;
  return is_bytes && isa.PermutesBytes() ? 4 * isa.lanes : isa.lanes;
}

MapSchedule ScheduleFor(const Map& map, const Target& target, const Config& config) {
  return MapTable().Overlay(config, UsualSchedule({map, target}));
}

std::vector<Config> OtherMapConfigs(const Map& map, const Target& target) {
  const Map simple = Simplify(map);
  const MapProblem p{simple, target};
  const MapSchedule usual = UsualSchedule(p);
  const Config own = MapTable().ToConfig(p, usual);
  std::vector<Config> configs;
  for (const Knob& knob : MapTable().KnobsFor(p)) {
    // A transposed tile has its own shape.
    if (usual.lanes == LaneAxis::kSource && (knob.name == "rows" || knob.name == "vectors"))
      continue;
    for (const Value& value : knob.values) {
      if (value != *Find(own, knob.name)) configs.push_back({{knob.name, value}});
    }
  }
  return configs;
}

}  // namespace tiletune
