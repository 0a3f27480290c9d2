#include "tuner/model/arena.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "common/arithmetic.h"

namespace tiletune::model {

// The largest go first, each into the lowest gap that it fits.
Arena PlanArena(std::span<const Lifetime> blocks, int64_t alignment) {
  std::vector<size_t> by_size(blocks.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(), [&](size_t i) { return blocks[i].bytes; });
  Arena arena{std::vector<int64_t>(blocks.size())};
  std::multimap<int64_t, const Lifetime*> placed;
  for (const size_t i : by_size) {
    const Lifetime& block = blocks[i];
    int64_t offset = 0;
    for (const auto& [start, other] : placed) {
      if (other->last < block.first || block.last < other->first) continue;
      if (offset + block.bytes <= start) break;
      offset = std::max(offset, RoundUp(start + other->bytes, alignment));
    }
    placed.emplace(arena.offsets[i] = offset, &block);
    arena.bytes = std::max(arena.bytes, offset + block.bytes);
  }
  return arena;
}

}  // namespace tiletune::model
