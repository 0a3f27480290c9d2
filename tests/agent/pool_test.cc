#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "agent/runtime/tiletune_pool.h"
#include "common/cores.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

using Pool = std::unique_ptr<tiletune_pool, void (*)(tiletune_pool*)>;

struct Tracker {
  std::array<std::atomic<int>, 64> runs{};
  std::array<std::atomic<int>, 8> in_slot{};
  std::array<std::atomic<int>, 8> core_of_slot{};
};

// Its status is 1 if it finds its slot taken.
int32_t Track(void* const* bindings, intptr_t item, intptr_t slot) {
  auto& tracker = *static_cast<Tracker*>(bindings[0]);
  const int others = tracker.in_slot.at(slot)++;
  ++tracker.runs.at(item);
  tracker.core_of_slot.at(slot) = sched_getcpu();
  --tracker.in_slot.at(slot);
  return others;
}

bool RunsEachItemOnce(tiletune_pool* pool, int items, int slots) {
  Tracker tracker;
  void* const binding = &tracker;
  bool right = tiletune_pool_run(pool, Track, &binding, items, slots) == 0;
  for (int item = 0; const std::atomic<int>& runs : tracker.runs)
    right = right && runs == (item++ < items ? 1 : 0);
  return right;
}

void ThreadForEach(void* /*context*/, void (*task)(void*, int), void* argument, int count) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(task, argument, i);
}

TEST_CASE("every kind of pool runs each item once") {
  const Pool own(tiletune_pool_create(3, nullptr), tiletune_pool_destroy);
  const Pool wrapped(tiletune_pool_wrap(ThreadForEach, nullptr, 3), tiletune_pool_destroy);
  for (tiletune_pool* pool : {own.get(), wrapped.get(), static_cast<tiletune_pool*>(nullptr)}) {
    for (int items = 1; items <= 40; ++items) {
      for (int slots = 1; slots <= std::min(items, 5); ++slots)
        CHECK(RunsEachItemOnce(pool, items, slots));
    }
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  CHECK(RunsEachItemOnce(own.get(), 3, 3));  // By now its threads are asleep.
}

TEST_CASE("two callers can share a pool") {
  const Pool pool(tiletune_pool_create(2, nullptr), tiletune_pool_destroy);
  std::atomic<int> right = 0;
  const auto call = [&] {
    for (int i = 0; i < 200; ++i) right += RunsEachItemOnce(pool.get(), 8, 2) ? 1 : 0;
  };
  std::thread other(call);
  call();
  other.join();
  CHECK(right == 400);
}

TEST_CASE("an item's status reaches the caller") {
  const Pool pool(tiletune_pool_create(2, nullptr), tiletune_pool_destroy);
  const auto fail_last = [](void* const* /*bindings*/, intptr_t item, intptr_t /*slot*/) {
    return item == 5 ? 7 : 0;
  };
  CHECK(tiletune_pool_run(pool.get(), fail_last, nullptr, 6, 2) == 7);
}

TEST_CASE("a pool pins its threads, frees its creator afterwards, and refuses a missing core") {
  const std::vector<int> allowed = AllowedCores();
  const std::array cores = {allowed.back(), allowed.front()};
  Pool pool(tiletune_pool_create(2, cores.data()), tiletune_pool_destroy);
  Tracker tracker;
  void* const binding = &tracker;
  for (std::atomic<int>& core : tracker.core_of_slot) core = -1;
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  tiletune_pool_use_every_thread(pool.get(), 1);
  tiletune_pool_run(pool.get(), Track, &binding, 2, 2);
  CHECK(tracker.core_of_slot[0] == cores[0]);
  CHECK(tracker.core_of_slot[1] == cores[1]);
  CHECK(tiletune_pool_is_pinned(pool.get()) == 1);
  CHECK(tiletune_pool_is_pinned(
            Pool(tiletune_pool_create(2, nullptr), tiletune_pool_destroy).get()) == 0);
  pool.reset();
  CHECK(AllowedCores() == allowed);
  CHECK(tiletune_pool_create(2, std::array{cores[0], CPU_SETSIZE - 1}.data()) == nullptr);
  CHECK(tiletune_pool_create(0, nullptr) == nullptr);
}

TEST_CASE("a thread that is held up in one item leaves all the others to the rest") {
  const Pool pool(tiletune_pool_create(3, nullptr), tiletune_pool_destroy);
  constexpr int kItems = 20;
  struct Counts {
    std::atomic<int> started;
    std::atomic<int> finished;
  } counts{};
  const auto hold_first = [](void* const* bindings, intptr_t /*item*/, intptr_t /*slot*/) {
    auto& [started, finished] = *static_cast<Counts*>(bindings[0]);
    if (started++ == 0) WaitUntil([&] { return finished == kItems - 1; });
    ++finished;
    return 0;
  };
  void* const binding = &counts;
  tiletune_pool_run(pool.get(), hold_first, &binding, kItems, 3);
  CHECK(counts.finished == kItems);
}

TEST_CASE("a forked child runs on its caller what it gives to its parent's pool") {
  Pool pool(tiletune_pool_create(3, nullptr), tiletune_pool_destroy);
  REQUIRE(RunsEachItemOnce(pool.get(), 9, 3));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool is_right = RunsEachItemOnce(pool.get(), 9, 3) && RunsEachItemOnce(pool.get(), 5, 2);
    pool.reset();
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(RunsEachItemOnce(pool.get(), 9, 3));
}

}  // namespace
}  // namespace tiletune
