#include "tuner/fleet/endpoint.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/text_file.h"

namespace tiletune {
namespace {

bool IsHostAndPort(std::string_view text) {
  const size_t colon = text.rfind(':');
  const int64_t port = ParseInteger(text.substr(colon + 1)).value_or(0);
  return colon != std::string_view::npos && colon > 0 && port > 0 && port <= 65535 &&
         text.find('/') == std::string_view::npos;
}

Endpoint ReadPairingFile(const std::string& path) {
  if (const std::optional<Endpoint> endpoint = ParsePairing(DecodeText(ReadFile(path), path)))
    return *endpoint;
  throw InputError("'{}' is not a pairing file; copy agent.json from the agent's --state folder",
                   path);
}

}  // namespace

std::optional<Endpoint> ParsePairing(std::string_view text) try {
  const auto pairing = nlohmann::json::parse(text);
  Endpoint endpoint{pairing.at("address"), pairing.at("certificate"), pairing.at("token")};
  const auto is_printable = [](unsigned char c) { return std::isgraph(c) != 0; };
  if (!IsHostAndPort(endpoint.address) || !std::ranges::all_of(endpoint.token, is_printable))
    return std::nullopt;
  return endpoint;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

Endpoint ResolveEndpoint(const std::string& agent, const std::string& credentials, bool insecure) {
  std::error_code ignored;
  const bool is_file = std::filesystem::exists(agent, ignored);
  if (!is_file && !IsHostAndPort(agent)) {
    throw InputError(
        "--agent {} is not a file; give an agent's agent.json, HOST:PORT, adb://[SERIAL] or "
        "ssh://[USER@]HOST",
        agent);
  }
  if (insecure && !credentials.empty()) {
    throw InputError("--insecure and --credentials contradict each other; keep one");
  }
  const std::string address = is_file ? ReadPairingFile(agent).address : agent;
  if (insecure) return {.address = address};
  if (!is_file && credentials.empty()) {
    throw InputError("--agent {} needs --credentials with that agent's agent.json, or --insecure",
                     agent);
  }
  Endpoint endpoint = ReadPairingFile(credentials.empty() ? agent : credentials);
  if (endpoint.certificate.empty() || endpoint.token.empty()) {
    throw InputError("the agent at {} was started with --insecure; say --insecure here too",
                     address);
  }
  endpoint.address = address;
  return endpoint;
}

}  // namespace tiletune
