// The jobs of tuner/api, by the names that Python calls them.
#pragma once

#include "tuner/python/job.h"
#include "tuner/python/keywords.h"

namespace tiletune::python {

// Returns what the command would print with --json.
api::Json RunJob(const std::string& name, const Keywords& keywords, Job& job);

}  // namespace tiletune::python
