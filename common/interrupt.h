// Ctrl-C unwinds the stack, so that the log is closed in good order. A second one exits at once.
#pragma once

#include <atomic>
#include <future>

namespace tiletune {

// From now on SIGINT, SIGTERM and SIGHUP only raise a flag, which long waits must poll.
void CatchInterrupts();

bool WasInterrupted();
void ThrowIfInterrupted();

// Throws Interrupted.
void SleepUnlessInterrupted(double seconds);

// While this lives, its thread is also interrupted by `flag`, if that is not null.
class InterruptScope {
 public:
  explicit InterruptScope(const std::atomic<bool>* flag);
  InterruptScope(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  const std::atomic<bool>* outer_;
};

const std::atomic<bool>* FlagOfThisThread();

// On a thread that is interrupted along with this one.
template <typename Work>
auto Async(Work work) {
  return std::async(std::launch::async, [work, flag = FlagOfThisThread()] {
    const InterruptScope scope(flag);
    return work();
  });
}

}  // namespace tiletune
