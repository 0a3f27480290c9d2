// Ctrl-C unwinds the stack, so that the log is closed in good order. A second one exits at once.
#pragma once

#include <atomic>

namespace tiletune {

// From now on SIGINT, SIGTERM and SIGHUP only raise a flag, which long waits must poll.
void CatchInterrupts();

bool WasInterrupted();
void ThrowIfInterrupted();

// Throws Interrupted.
void SleepUnlessInterrupted(double seconds);

// From now on this thread is also interrupted by `flag`, if that is not null. It must outlive it.
void InterruptThisThreadBy(const std::atomic<bool>* flag);
const std::atomic<bool>* FlagOfThisThread();

}  // namespace tiletune
