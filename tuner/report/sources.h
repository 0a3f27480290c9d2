#pragma once

#include "tuner/log/log.h"
#include "tuner/report/digest.h"

namespace tiletune {

// Gives the tasks their layers' names, and adds up each source on each device.
void NameLayers(const std::vector<LayerList>& lists, LogDigest& digest);

}  // namespace tiletune
