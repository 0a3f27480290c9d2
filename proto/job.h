#pragma once

#include <set>
#include <string>

#include "common/outcome.h"
#include "common/test_data.h"
#include "proto/job_generated.h"
#include "proto/program.h"

namespace tiletune {

using Job = fb::JobT;
using Report = fb::ReportT;

// How often a busy worker sends a Heartbeat, if its calls are shorter than this.
inline constexpr double kHeartbeatSeconds = 0.05;

// Throws InputError if an index or a limit is out of range, in the job or in its programs.
void Validate(const Job& job);

std::set<std::string> BlobsOf(const Job& job);

Report FailedReport(const Failure& failure, int program = -1);
Failure ToFailure(const fb::FailureT& failure);

fb::SourceT SeededSource(const std::string& buffer, Element element, const Pattern& pattern);
Pattern PatternOf(const fb::SourceT& source);

static_assert(static_cast<int>(fb::Element::MAX) == static_cast<int>(Element::kBool));
inline fb::Element ToWire(Element element) { return static_cast<fb::Element>(element); }
inline Element FromWire(fb::Element element) { return static_cast<Element>(element); }

}  // namespace tiletune
