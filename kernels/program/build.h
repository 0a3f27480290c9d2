// The central function: a workload, a target and a config make a program.
#pragma once

#include <string>

#include "common/outcome.h"
#include "kernels/gen/cpu_schedule.h"
#include "kernels/gen/plan.h"
#include "proto/program.h"

namespace tiletune {

// The config may be partial. These throw InputError if it has an unknown knob or a malformed value.

OrFailure<Program> BuildProgram(const Problem& problem, const Config& config);

// The config with every knob and factor filled in. The empty config gives the default.
OrFailure<Config> CompleteConfig(const Problem& problem, const Config& config);

enum class Listing : uint8_t { kLoops, kLlvm, kAssembly };

OrFailure<std::string> ListProgram(const Problem& problem, const Config& config, Listing listing);

// The last step of BuildProgram, for a plan from anywhere. Throws JobError if it does not compile.
Program CompilePlan(const Problem& problem, const Plan& plan);

}  // namespace tiletune
