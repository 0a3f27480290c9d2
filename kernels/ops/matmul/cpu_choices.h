// What suits a device's vectors, registers and caches: the values worth searching, and the
// configs worth trying first.
#pragma once

#include <vector>

#include "kernels/gen/knob_table.h"
#include "kernels/ops/matmul/cpu_schedule.h"
#include "kernels/space/definition.h"

namespace tiletune {

// The block, in tiles, that cuts `tiles` into equal pieces of no more than `most`.
inline int64_t EvenBlock(int64_t tiles, int64_t most) {
  return CeilDiv(tiles, CeilDiv(tiles, std::max<int64_t>(most, 1)));
}

// The `fit` policy's values.
std::vector<Value> FitRows(const MatmulProblem& problem);
std::vector<Value> FitColumns(const MatmulProblem& problem);
std::vector<Value> FitDepths(const MatmulProblem& problem);
std::vector<Value> FitParts(const MatmulProblem& problem);
// The first few of all that there are.
std::vector<Unit> UnitsFor(const MatmulProblem& problem);

template <typename Schedule>
KnobRow<MatmulProblem, Schedule> PartsKnob() {
  return {
      .name = "parts",
      .meanings = {"work items across the batch", "across the rows", "across the columns"},
      .field = [](Schedule& s) { return KnobField(s.parts.batch, s.parts.rows, s.parts.columns); },
      .values = FitParts,
      .applies = [](const MatmulProblem& p) { return p.target.threads > 1; }};
}

// As SpaceDefinition::suggest.
std::vector<Config> PromisingCpuConfigs(const MatmulProblem& problem, const Config& given,
                                        size_t count, const IsAllowed& is_allowed);

}  // namespace tiletune
