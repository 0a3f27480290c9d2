#include "common/parallel.h"

#include <algorithm>

#include "common/cores.h"
#include "common/interrupt.h"

namespace tiletune {

void ForEachOnAllCores(int64_t count, const std::function<void(int64_t)>& work) {
  std::atomic<int64_t> next = 0;
  const auto take_turns = [&] {
    for (int64_t index = next++; index < count; index = next++) {
      ThrowIfInterrupted();
      work(index);
    }
  };
  std::vector<std::future<void>> threads(std::min<int64_t>(count, std::ssize(AllowedCores())));
  for (std::future<void>& thread : threads) thread = Async(take_turns);
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace tiletune
