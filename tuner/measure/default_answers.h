// Where a user gives no answer for an output of their kernel, its default config decides what is
// right.
#pragma once

#include "tuner/measure/device_pool.h"

namespace tiletune {

// Builds and runs the default only if it is needed. Throws JobError if it gives no answer.
std::shared_ptr<const TestVectors> PrepareTestVectors(
    const Task& task, const std::function<OrFailure<Program>()>& build_default, DevicePool& pool);

}  // namespace tiletune
