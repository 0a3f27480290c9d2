// How each kind of device gets from a config to a kernel's image.
#pragma once

#include <map>

#include "common/tensor.h"
#include "kernels/gen/plan.h"
#include "kernels/map/term.h"
#include "kernels/space/definition.h"

namespace tiletune {

enum class Listing : uint8_t { kLoops, kLlvm, kAssembly, kGlsl, kSpirv };

// The configs are complete.
struct Toolchain {
  using Emit = std::string (*)(const ir::Kernel&, const Target&);

  SpaceDefinition (*definition)(const Problem&);
  Plan (*generate_matmul)(const Problem&, const Config&);
  Stage (*generate_map)(const Map&, const Target&);
  std::string (*pack_weight)(const Problem&, const Config&, const Tensor&);
  // The operations on floats, at the device's peak, that a unit of the definition's cost stands
  // for.
  double (*flops_per_cost)(const Target&);
  Emit compile;
  std::map<Listing, Emit> listings;
  // What to tell whoever asks for another.
  const char* other_listing;
};

const Toolchain& ToolchainFor(const Target& target);

}  // namespace tiletune
