#include "kernels/gen/gpu_character.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"

namespace tiletune {

GpuCharacter CharacterOf(const Target& gpu) {
  switch (gpu.gpu->kind) {
    case GpuKind::kDiscrete: return {32768, 32, 256, 64, 4, 4, 1, 16};
    case GpuKind::kIntegrated: return {2048, 16, 64, 32, 4, 2, 2, 16};
    case GpuKind::kSoftware: return {32, 8, 16, 256, 2, 8, 8, 64};
  }
  ReportBug("unknown kind of GPU");
}

CostEstimate WithSpills(const Target& gpu, int64_t registers, CostEstimate estimate) {
  const int64_t budget = gpu.gpu->registers;
  estimate.would_spill = budget > 0 && registers > budget;
  if (estimate.would_spill) estimate.cost *= 100 * static_cast<double>(registers - budget);
  return estimate;
}

double OccupiedThreads(const Target& gpu, double workgroups, int64_t threads) {
  const GpuCharacter character = CharacterOf(gpu);
  const double all = workgroups * static_cast<double>(std::max(threads, character.fewest_threads));
  const double oddness = std::abs(
      std::log2(static_cast<double>(threads) / static_cast<double>(character.usual_threads)));
  return std::max(all, character.busy_threads) * (1 + oddness / 16);
}

}  // namespace tiletune
