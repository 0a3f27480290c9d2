// Generated kernels with one slip each, of the kinds that a generator might make.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "kernels/gen/plan.h"
#include "tests/support/draw.h"

namespace tiletune {

enum class Slip : uint8_t {
  // A store, a loop or a branch is left out.
  kDropStep,
  // A load or a store is one element off.
  kShiftIndex,
  // A loop lacks its last turn, an access its last lane, or a stage its last item.
  kSkipTail,
  // An element is stored beyond the output.
  kWritePastEnd,
};

inline constexpr std::array<std::string_view, 4> kSlipNames = {"drop a step", "shift an index",
                                                               "skip a tail", "write past the end"};

// Empty if the stage that is drawn has no place for it.
std::optional<Plan> Mutate(Plan plan, const Workload& workload, Slip slip, Draw& draw);

}  // namespace tiletune
