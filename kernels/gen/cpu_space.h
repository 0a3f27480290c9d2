// The CPU matmul's knobs and constraints.
#pragma once

#include "common/outcome.h"
#include "kernels/gen/cpu_schedule.h"
#include "kernels/space/overrides.h"

namespace tiletune {

// Throws InputError if the overrides are at fault or leave nothing.
Space CpuSpace(const Problem& problem, const Overrides& overrides = {});

// Gives what the config leaves out a value that fits, or rejects it with the constraint's name.
// The empty config gives the default. Throws InputError for an unknown knob or a malformed value.
OrFailure<CpuSchedule> CompleteSchedule(const Problem& problem, const Config& config);

}  // namespace tiletune
