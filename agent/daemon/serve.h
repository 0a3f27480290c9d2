// The ways in which an agent can be reached.
#pragma once

#include <string>

#include "agent/daemon/service.h"

namespace tiletune {

// Until SIGINT or SIGTERM. The credentials and the pairing file are kept in `state`.
void ServeNetwork(ServiceOptions options, const std::string& address, const std::string& state,
                  bool insecure);

// The rest are for the one tuner that started this agent, and last no longer than it does.

// Over the socket pair that only it holds.
[[noreturn]] void ServeParent(const ServiceOptions& options);

// Over standard input and output, which ssh carries.
[[noreturn]] void ServeStdio(const ServiceOptions& options);

// On a loopback port, which adb forwards. The credentials go to standard output and to no file, and
// the end of standard input is the tuner's.
[[noreturn]] void ServeLoopback(ServiceOptions options);

}  // namespace tiletune
