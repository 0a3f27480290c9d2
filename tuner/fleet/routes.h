// From --agent to routes.
#pragma once

#include <string>
#include <vector>

#include "tuner/fleet/link.h"

namespace tiletune {

struct RouteOptions {
  // As --credentials and --insecure.
  std::string credentials;
  bool insecure = false;
  Notify notify = [](const std::string& /*text*/) {};
  // The folder of tiletune's programs, from which the agents for other machines are found.
  std::filesystem::path tools;
};

// One, but for a name with several addresses. Throws InputError or JobError.
std::vector<Route> FindRoutes(const std::string& agent, const RouteOptions& options);

// Runs tiletune-agent on a socket pair that no other process can reach.
Route LocalRoute(std::vector<std::string> command);

}  // namespace tiletune
