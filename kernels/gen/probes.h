// Kernels that do nothing but multiply, or read, as fast as the device can.
#pragma once

#include "kernels/gen/plan.h"
#include "kernels/target/isa.h"

namespace tiletune {

enum class Probe : uint8_t { kMultiply, kReadMemory, kReadCache };

// The name of a buffer that must be put out of the caches before each call.
inline constexpr const char* kColdBuffer = "cold.values";

// How probes fill a device.
struct ProbeLayout {
  int lanes = 1;
  // Threads in an item, and items that run at once with scratch memory of their own.
  int64_t threads = 1;
  int64_t slots = 1;

  // To multiply: the items, the turns of each, and the vectors that a thread holds.
  int64_t items = 1;
  int64_t turns = 1;
  int64_t registers = 0;

  // To read from memory.
  int64_t memory_bytes = 0;
  int64_t memory_items = 1;
  // Of each slot's own cache. With none, there is no such probe, and no buffer can be evicted.
  int64_t cache_bytes = 0;
};

struct ProbePlan {
  Plan plan;
  // The operations or bytes of one call.
  double work = 0;
};

// The multiplies are those of a matmul of the type.
ProbePlan GenerateProbe(Probe probe, const ProbeLayout& layout, const Isa& isa, const DType& dtype);

}  // namespace tiletune
