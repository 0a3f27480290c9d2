#include "tuner/model/backend/arena.h"

#include "tests/support/catch.h"
#include "tests/support/draw.h"

namespace tiletune::model {
namespace {

TEST_CASE("blocks that are alive together never overlap in the arena") {
  Draw draw(GENERATE(1, 2, 3));
  std::vector<Lifetime> blocks;
  for (size_t step = 0; step < 200; ++step)
    blocks.push_back({draw.UpTo(5000), step, step + draw.UpTo(draw.UpTo(30))});
  const Arena arena = PlanArena(blocks);
  int faults = 0;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const int64_t end = arena.offsets[i] + blocks[i].bytes;
    faults += arena.offsets[i] % 64 != 0 || end > arena.bytes ? 1 : 0;
    for (size_t j = i + 1; j < blocks.size() && blocks[j].first <= blocks[i].last; ++j)
      faults +=
          arena.offsets[j] < end && arena.offsets[i] < arena.offsets[j] + blocks[j].bytes ? 1 : 0;
  }
  CHECK(faults == 0);
}

TEST_CASE("a chain of layers needs room for two") {
  std::vector<Lifetime> chain;
  for (size_t step = 0; step < 50; ++step) chain.push_back({640, step, step + 1});
  CHECK(PlanArena(chain).bytes == 1280);
}

}  // namespace
}  // namespace tiletune::model
