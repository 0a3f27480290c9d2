// A phone's kernel may isolate big cores that are idle. They stay online, but sched_getaffinity
// leaves them out, and nothing can be pinned to them until load on the others brings them back.
#pragma once

#include <functional>
#include <vector>

namespace tiletune {

// Keeps this thread's cores busy, with threads to spare, until `is_awake` or for a few seconds.
// Returns the last answer.
bool WakeCores(const std::function<bool()>& is_awake);

// As AllowedCores, with the isolated ones that can be woken.
std::vector<int> WakeAllowedCores();

}  // namespace tiletune
