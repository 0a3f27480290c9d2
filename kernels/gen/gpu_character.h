#pragma once

#include "kernels/space/space.h"
#include "kernels/target/target.h"

namespace tiletune {

// Lavapipe silently ends a shader's loops after some 65,000 turns, and any package may run there.
inline constexpr int64_t kMaxShaderTurns = 60000;

// Vulkan says little about a GPU's make-up, so these go by its kind alone. They only pick where a
// search starts. Costs are in multiply-adds.
struct GpuCharacter {
  // Threads in flight that keep it busy, and those of a good workgroup.
  double busy_threads;
  int64_t fewest_threads;  // The smallest that is worth a trial.
  int64_t usual_threads;
  // The sums that a thread can hold, and the depth values worth unrolling.
  int64_t sums;
  int64_t unroll;
  // Of a float from global memory and from shared, and of a barrier.
  double load;
  double shared_load;
  double barrier;
};

GpuCharacter CharacterOf(const Target& gpu);

// For a schedule that keeps so many values. One that would spill ranks below all that would not.
CostEstimate WithSpills(const Target& gpu, int64_t registers, CostEstimate estimate);

// How many threads' work a dispatch takes as long as, given the threads of each workgroup.
double OccupiedThreads(const Target& gpu, double workgroups, int64_t threads);

}  // namespace tiletune
