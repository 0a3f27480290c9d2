// Where an agent is, and how to prove to each other who we are.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tiletune {

struct Endpoint {
  std::string address;
  // Both are empty for --insecure.
  std::string certificate;
  std::string token;
};

std::optional<Endpoint> ParsePairing(std::string_view text);

// From --agent, --credentials and --insecure. Throws InputError.
Endpoint ResolveEndpoint(const std::string& agent, const std::string& credentials, bool insecure);

}  // namespace tiletune
