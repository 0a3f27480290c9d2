// What `tune` says of a search that has ended.
#pragma once

#include "tuner/cli/arguments.h"
#include "tuner/cli/output.h"
#include "tuner/search/tune.h"

namespace tiletune {

Json ResultToJson(const Task& task, const SearchResult& result, double wall_seconds);

// Any warnings, and the reason for a failure, go to standard error whether or not it prints the
// result. Returns whether the search did what was asked.
bool Summarize(const Arguments& a, const Search& search, const SearchResult& result,
               double wall_seconds, bool prints_result);

std::string ExportCommandLine(const Arguments& a, const Device& device,
                              std::span<const Workload> workloads);

// The same for the one model among the arguments.
std::string CompileCommandLine(const Arguments& arguments, const Device& device);

}  // namespace tiletune
