// The child process that compiles, and the messages that pass between it and a pool.
#pragma once

#include "kernels/program/build.h"

namespace tiletune {

// Stands in for a config, and compiles to that probe.
std::string SpellProbe(Probe probe);

struct MapOnTarget {
  Map map;
  Target target;
};

std::string RequestFor(const Problem& problem, const std::string& config);
std::string RequestFor(const MapOnTarget& map, const std::string& config);
// Throws JobError if it is malformed.
OrFailure<Program> DecodeReply(const std::string& reply);

// The argument that makes a program call ServeCompiles.
inline constexpr const char* kCompileServerFlag = "--serve-compiles";

// Returns when the parent has gone.
void ServeCompiles();

}  // namespace tiletune
