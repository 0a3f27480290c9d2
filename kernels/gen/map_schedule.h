// The few choices in a map's loops on a CPU. A map has no search of its own: it is tuned within its
// model, by trying the configs that differ from its default in one knob.
#pragma once

#include "kernels/map/term.h"
#include "kernels/space/config.h"
#include "kernels/target/target.h"

namespace tiletune {

enum class LaneAxis : uint8_t {
  kLast,
  // The one along which fewer of its reads are scattered. The results are transposed as they are
  // stored.
  kSource,
  // That of each reduction.
  kReduced,
};

struct MapSchedule {
  LaneAxis lanes = LaneAxis::kLast;
  // Computed together: neighbours along the last axis but one, and vectors along the last.
  int64_t rows = 1;
  int64_t vectors = 1;
  // The most that share the work.
  int64_t threads = 1;
};

// These take a map as Simplify leaves it.
std::optional<int> SourceAxisOf(const Map& map);
// Of a vector along its last axis.
int LanesFor(const Map& map, const Isa& isa);
MapSchedule ScheduleFor(const Map& map, const Target& target, const Config& config);

// Each names one knob. The most promising come first.
std::vector<Config> OtherMapConfigs(const Map& map, const Target& target);

// In operations on single elements. Less is not worth waking a thread for.
inline constexpr double kMinWorkOfAnItem = 40000;

}  // namespace tiletune
