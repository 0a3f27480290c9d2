#pragma once

#include "tuner/fleet/routes.h"

namespace tiletune {

// To an agent that is started on a phone for as long as the link lasts. With no serial, it is
// $ANDROID_SERIAL's phone or the only one, and stays that one. Throws InputError or JobError.
Route AdbRoute(std::string serial, const RouteOptions& options);

}  // namespace tiletune
