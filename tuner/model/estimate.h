// A profile with no device: from the log's times, and the cost estimates in the package.
#pragma once

#include "tuner/log/log.h"
#include "tuner/model/profile.h"

namespace tiletune::model {

Profile EstimateProfile(const PackagedModel& build, const Log& log);

}  // namespace tiletune::model
