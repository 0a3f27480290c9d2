// Ctrl-C unwinds the stack, so that the log is closed in good order. A second one exits at once.
#pragma once

namespace tiletune {

// From now on SIGINT and SIGTERM only raise a flag, which long waits must poll.
void CatchInterrupts();

bool WasInterrupted();
void ThrowIfInterrupted();

}  // namespace tiletune
