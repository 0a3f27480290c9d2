#pragma once

#include "tuner/fleet/routes.h"

namespace tiletune {

// To an agent that is started on [USER@]HOST[:PORT] for as long as the link lasts. One session of
// the user's ssh installs it and then carries its calls, so there is one login, no port to forward
// and no secret to pass. Throws InputError or JobError.
Route SshRoute(std::string destination, const RouteOptions& options);

}  // namespace tiletune
