#include "common/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "common/error.h"

namespace tiletune {
namespace {

std::atomic<bool> interrupted = false;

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
}

bool WasInterrupted() { return interrupted; }

void ThrowIfInterrupted() {
  if (interrupted) throw Interrupted();
}

}  // namespace tiletune
