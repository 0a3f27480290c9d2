#include "common/interrupt.h"

#include <unistd.h>

#include <csignal>

#include "common/clock.h"
#include "common/error.h"

namespace tiletune {
namespace {

std::atomic<bool> interrupted = false;
thread_local const std::atomic<bool>* own_flag = nullptr;

void OnInterrupt(int signal) {
  // `timeout` sends SIGTERM twice, so only a person's second Ctrl-C means impatience.
  if (interrupted.exchange(true) && signal == SIGINT && isatty(STDERR_FILENO) != 0) _exit(130);
}

}  // namespace

void CatchInterrupts() {
  struct sigaction action{};
  action.sa_handler = OnInterrupt;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // Under nohup, a hang-up stays ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

bool WasInterrupted() { return interrupted || (own_flag != nullptr && *own_flag); }

void ThrowIfInterrupted() {
  if (WasInterrupted()) throw Interrupted();
}

void SleepUnlessInterrupted(double seconds) {
  for (const Stopwatch slept; slept.Seconds() < seconds; usleep(20'000)) ThrowIfInterrupted();
}

InterruptScope::InterruptScope(const std::atomic<bool>* flag) : outer_(own_flag) {
  if (flag != nullptr) own_flag = flag;
}

InterruptScope::~InterruptScope() { own_flag = outer_; }

const std::atomic<bool>* FlagOfThisThread() { return own_flag; }

}  // namespace tiletune
