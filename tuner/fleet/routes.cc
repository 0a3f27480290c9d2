#include "tuner/fleet/routes.h"

#include <netdb.h>

#include <array>
#include <map>
#include <set>

#include "common/child_process.h"
#include "common/cores.h"
#include "common/text.h"
#include "tuner/fleet/adb.h"
#include "tuner/fleet/ssh.h"

namespace tiletune {
namespace {

struct LocalLink final : Link {
  explicit LocalLink(std::vector<std::string> command) : agent(std::move(command)) {
    socket = Descriptor(agent.channel().Release());
  }

  std::string ExplainSilence() override {
    return agent.Finish().description + " before it answered";
  }

  ChildProcess agent;
};

// One machine often has an address of each family, so only those of one family are counted.
std::set<std::string> AddressesOf(const std::string& address) {
  const size_t colon = address.rfind(':');
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(address.substr(0, colon).c_str(), nullptr, &hints, &first) != 0) return {};
  std::map<int, std::set<std::string>> by_family;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> host{};
    getnameinfo(entry->ai_addr, entry->ai_addrlen, host.data(), host.size(), nullptr, 0,
                NI_NUMERICHOST);
    const std::string spelled =
        entry->ai_family == AF_INET6 ? fmt::format("[{}]", host.data()) : host.data();
    by_family[entry->ai_family].insert(spelled + address.substr(colon));
  }
  freeaddrinfo(first);
  return by_family[by_family[AF_INET6].size() > by_family[AF_INET].size() ? AF_INET6 : AF_INET];
}

// The pairing file is read each time, since an agent that restarts may rewrite it.
Route DirectRoute(const std::string& address, const std::string& agent,
                  const RouteOptions& options) {
  return {address, "the agent at " + address, [agent, options] {
            auto link = std::make_unique<Link>();
            link->endpoint = ResolveEndpoint(agent, options.credentials, options.insecure);
            link->is_shared = true;
            return link;
          }};
}

}  // namespace

std::vector<Route> FindRoutes(const std::string& agent, const RouteOptions& options) {
  const std::string scheme = Lowercase(agent.substr(0, 6));
  if (scheme == "adb://") return {AdbRoute(agent.substr(6), options)};
  if (scheme == "ssh://") return {SshRoute(agent.substr(6), options)};

  const std::string named = ResolveEndpoint(agent, options.credentials, options.insecure).address;
  const std::set<std::string> addresses = AddressesOf(named);
  // The addresses of a pairing file's name are one machine's, and gRPC tries each.
  if (addresses.size() <= 1 || named != agent) return {DirectRoute(named, agent, options)};
  std::vector<Route> routes;
  for (const std::string& address : addresses)
    routes.push_back(DirectRoute(address, address, options));
  return routes;
}

Route LocalRoute(std::vector<std::string> command) {
  command.insert(command.begin() + 1, "--for-parent");
  return {HostName(), "the local agent",
          [command] { return std::make_unique<LocalLink>(command); }};
}

}  // namespace tiletune
