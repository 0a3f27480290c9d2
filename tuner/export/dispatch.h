// Choosing among a function's variants, once, at the first call. The best instruction set that the
// processor has comes first. Among the variants for that, it is the first whose type of core the
// calling thread may run on, or else the first of all. Nearly every phone has the same little
// cores, so their variants are only for a thread that has no other.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tuner/export/contents.h"

namespace tiletune {

struct Arrangement {
  // The best instruction set first, and for each the fastest core first.
  std::vector<Device> devices;
  // Those that would never be chosen, each with the one that would be.
  std::vector<std::pair<Device, Device>> hidden;
};

// The devices are CPUs of one architecture.
Arrangement ArrangeVariants(std::vector<Device> devices);

// LLVM IR for a private `i32 chosen.variant()`. The last variant must run anywhere.
std::string DefineChoice(std::span<const Variant> variants);

}  // namespace tiletune
