// What a generator makes: a program whose kernels are not yet compiled.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/gen/source.h"
#include "kernels/ir/ir.h"
#include "kernels/map/size.h"
#include "kernels/target/target.h"

namespace tiletune {

inline constexpr int64_t kLineBytes = 64;

// The name of the buffer that holds a weight after set-up.
inline constexpr const char* kPackedWeight = "packed_weight";

// A buffer that is not one of the workload's operands.
struct Temporary {
  std::string name;
  int64_t bytes = 0;
  // Filled once by a set-up stage, where scratch is written at each call.
  bool is_constant = false;
};

// The kernel's bindings name their buffers.
struct Stage {
  ir::Kernel kernel;
  Size items = 1;
  int64_t slots = 1;
  int64_t passes = 1;
  bool is_setup = false;
};

struct Plan {
  std::vector<Temporary> temporaries;
  std::vector<Stage> stages;
  // In place of any stages.
  std::optional<Source> source;
};

}  // namespace tiletune
