#include "tuner/model/backend/arena.h"

#include <algorithm>
#include <numeric>

#include "common/arithmetic.h"

namespace tiletune::model {

// The largest go first, each into the lowest gap that it fits.
Arena PlanArena(std::span<const Lifetime> blocks, int64_t alignment) {
  std::vector<size_t> by_size(blocks.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(), [&](size_t i) { return blocks[i].bytes; });
  size_t steps = 0;
  for (const Lifetime& block : blocks) steps = std::max(steps, block.last + 1);
  // By step, the blocks so far that are alive at it, and those that start at it.
  std::vector<std::vector<size_t>> alive(steps);
  std::vector<std::vector<size_t>> starting(steps);

  Arena arena{std::vector<int64_t>(blocks.size())};
  for (const size_t i : by_size) {
    const Lifetime& block = blocks[i];
    std::vector<size_t> others = alive[block.first];
    for (size_t step = block.first + 1; step <= block.last; ++step)
      others.insert(others.end(), starting[step].begin(), starting[step].end());
    std::ranges::sort(others, {}, [&](size_t other) { return arena.offsets[other]; });
    int64_t& offset = arena.offsets[i];
    for (const size_t other : others) {
      if (offset + block.bytes <= arena.offsets[other]) break;
      offset = std::max(offset, RoundUp(arena.offsets[other] + blocks[other].bytes, alignment));
    }
    arena.bytes = std::max(arena.bytes, offset + block.bytes);
    starting[block.first].push_back(i);
    for (size_t step = block.first; step <= block.last; ++step) alive[step].push_back(i);
  }
  return arena;
}

}  // namespace tiletune::model
