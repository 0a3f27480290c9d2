// The central function: a workload, a target and a config make a program.
#pragma once

#include <string>

#include "common/outcome.h"
#include "kernels/gen/probes.h"
#include "kernels/map/term.h"
#include "kernels/ops/registry.h"
#include "kernels/program/toolchain.h"
#include "kernels/space/overrides.h"
#include "proto/program.h"

namespace tiletune {

// All of these throw InputError if the workload is beyond a GPU's limits.

// Also throws if the overrides are at fault or leave nothing.
Space SearchSpace(const Problem& problem, const Overrides& overrides = {});

// The config may be partial. These also throw if it has an unknown knob or a malformed value.

OrFailure<Program> BuildProgram(const Problem& problem, const Config& config);

// The config with every knob and factor filled in. The empty config gives the default.
OrFailure<Config> CompleteConfig(const Problem& problem, const Config& config);

// The cost estimate of a complete config, as the operations on floats that would take as long at
// the device's peak.
double EstimateEffort(const Problem& problem, const Config& config);

// The bytes that the set-up step would make of a weight that is packed ahead.
std::string PackWeight(const Problem& problem, const Config& config, const TensorByName& inputs);

// As Generator::unpack_weight.
std::optional<Term> UnpackWeight(const Problem& problem, const Config& config,
                                 const std::string& input, const Term& offset,
                                 const PackedReader& read);

// Also throws if the listing is for the other kind of device.
OrFailure<std::string> ListProgram(const Problem& problem, const Config& config, Listing listing);

// It has no inputs and no outputs.
Program BuildProbe(Probe probe, const Target& target, const DType& dtype);

// One kernel, and one step with no bindings yet. Throws JobError if it does not compile.
Program BuildMap(const Map& map, const Target& target, const Config& config = {});

// The same for builds of tiletune that make the same code of every config.
const std::string& CompilerId();

// The two halves of BuildProgram. The second takes a plan from anywhere, and throws JobError if it
// does not compile.
OrFailure<Plan> GeneratePlan(const Problem& problem, const Config& config);
Program CompilePlan(const Problem& problem, const Plan& plan);

}  // namespace tiletune
