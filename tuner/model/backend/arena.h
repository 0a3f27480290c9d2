// Lays out a model's working memory, so that tensors that are never alive together share it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tiletune::model {

struct Lifetime {
  int64_t bytes = 0;
  // Steps, both included.
  size_t first = 0;
  size_t last = 0;
};

struct Arena {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

Arena PlanArena(std::span<const Lifetime> blocks, int64_t alignment = 64);

}  // namespace tiletune::model
