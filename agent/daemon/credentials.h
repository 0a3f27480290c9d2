#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tiletune {

struct Credentials {
  std::string private_key;  // PEM.
  std::string certificate;  // PEM, self-signed.
  std::string token;
};

Credentials CreateCredentials();

// Made on first use and kept in `state`, so that a pairing outlasts restarts.
Credentials LoadOrCreateCredentials(const std::filesystem::path& state);

// Takes the same time wherever the two differ.
bool SecretsMatch(std::string_view a, std::string_view b);

}  // namespace tiletune
