#include "tuner/api/machines.h"

#include <algorithm>
#include <future>
#include <set>

#include "common/error.h"
#include "common/files.h"
#include "common/interrupt.h"
#include "common/text.h"
#include "tuner/api/output_guard.h"
#include "tuner/fleet/processor.h"
#include "tuner/fleet/routes.h"
#include "tuner/measure/room.h"

namespace tiletune::api {
namespace {

Notify NotifyOf(const Context& context) {
  return [&context](const std::string& text) { context.observer.OnNote(text); };
}

std::vector<Route> AllRoutes(const DeviceOptions& a, const Context& context) {
  if (a.agents.empty() && (a.insecure || !a.credentials.empty())) {
    throw InputError("--credentials and --insecure are for a remote agent; add --agent HOST:PORT");
  }
  if (a.agents.empty()) return {LocalRoute({context.tools / "tiletune-agent"})};
  std::vector<Route> routes;
  for (const std::string& agent : a.agents) {
    for (Route& route :
         FindRoutes(agent, {a.credentials, a.insecure, NotifyOf(context), context.tools})) {
      // An address is left to its agent's id, as two pairing files may have the same by mistake.
      const bool is_repeated = route.unit.find("://") != std::string::npos &&
                               std::ranges::count(routes, route.unit, &Route::unit) > 0;
      if (!is_repeated) routes.push_back(std::move(route));
    }
  }
  return routes;
}

// All at once, and each agent only once, by however many addresses it is named.
std::vector<Member> ReachAgents(const DeviceOptions& a, bool with_gpus, const Context& context) {
  const std::vector<Route> routes = AllRoutes(a, context);
  std::vector<std::future<Agent>> answers;
  for (const Route& route : routes) {
    answers.push_back(Async([&route, with_gpus] {
      Agent agent(route);
      if (with_gpus) agent.AskForGpus();
      return agent;
    }));
  }
  std::vector<Member> members;
  std::set<std::string> instances;
  for (size_t i = 0; i < routes.size(); ++i) {
    try {
      Agent agent = answers[i].get();
      if (instances.insert(agent.instance_id()).second)
        members.push_back({routes[i], std::move(agent)});
    } catch (const AgentLost& error) {
      if (i + 1 == routes.size() && instances.empty()) throw;
      context.Warn(error.what());
      members.push_back({routes[i]});
    }
  }
  return members;
}

Device SelectOn(const Member& member, const DeviceRequest& request, bool is_one_of_several) try {
  return SelectDevice(member.agent->facts(), request);
} catch (const InputError& error) {
  if (!is_one_of_several) throw;
  throw InputError("{}: {}", member.route.unit, error.what());
}

// Plain "cpu" is the fastest cluster that can be used.
void WarnIfNotFastest(const Device& device, const DeviceRequest& request, const Context& context) {
  if (ParseDeviceName(request.device).selector != "cpu") return;
  const Processor processor = DescribeProcessor(device.facts);
  const auto big = std::ranges::find(processor.idle_clusters, "big", &Cluster::name);
  if (big == processor.idle_clusters.end()) return;
  context.Warn(fmt::format("this is {} and not the big cluster, as {}", device.name,
                           ExplainUnusable(processor, big->cpus)));
}

void AddToItsLike(std::vector<LikeDevices>& groups, const Device& device, Member member) {
  auto group = std::ranges::find_if(groups, [&](const auto& g) { return g.device.IsLike(device); });
  if (group == groups.end()) {
    groups.push_back({device});
    group = std::prev(groups.end());
  }
  if (device.name != group->device.name) group->aliases.push_back(device);
  group->members.push_back(std::move(member));
}

// One model of phone may be sold with two chips.
void TellApart(std::vector<LikeDevices>& groups) {
  std::multiset<std::string> names;
  for (const LikeDevices& group : groups) names.insert(group.device.name);
  for (LikeDevices& group : groups) {
    if (names.count(group.device.name) > 1) group.device.name = group.device.FullName();
  }
}

DeviceFacts ReadSnapshot(const DeviceOptions& a) {
  if (!a.agents.empty()) throw InputError("--snapshot stands in for --agent; keep one");
  return ParseSnapshot(ReadFile(a.snapshot), a.snapshot);
}

}  // namespace

std::vector<LikeDevices> ReachDevices(const DeviceOptions& a, const Context& context) {
  std::vector<Member> members = ReachAgents(a, a.request.WantsGpu(), context);
  std::vector<LikeDevices> groups;
  std::vector<Route> absent;
  std::vector<std::string> other_labels;
  for (Member& member : members) {
    if (!member.agent) {
      absent.push_back(member.route);
    } else if (members.size() > 1 && !IsMeant(member.agent->facts(), a.request)) {
      other_labels.push_back(LabelOf(member.agent->facts()));
    } else {
      const Device device = SelectOn(member, a.request, members.size() > 1);
      WarnIfNotFastest(device, a.request, context);
      AddToItsLike(groups, device, std::move(member));
    }
  }
  if (groups.empty() && !absent.empty()) {
    throw JobError("the agents that answer are {}, and not '{}'; bring back {}",
                   Join(other_labels, ", "), a.request.device, absent.front().name);
  }
  if (groups.empty()) {
    throw InputError("no agent has the device '{}'; those that answer are {}", a.request.device,
                     Join(other_labels, ", "));
  }
  TellApart(groups);
  // What they are is not known until they answer.
  for (LikeDevices& group : groups) {
    for (const Route& route : absent) group.members.push_back({route});
  }
  return groups;
}

LikeDevices ReachOneDevice(const DeviceOptions& a, const Context& context) {
  std::vector<LikeDevices> groups = ReachDevices(a, context);
  if (groups.size() == 1) return std::move(groups[0]);
  std::vector<std::string> names;
  for (const LikeDevices& group : groups) names.push_back(group.device.name);
  throw InputError(
      "this command is for one device, and these differ: {}; pick one with --device, or give one "
      "--agent",
      Join(names, ", "));
}

void CheckFits(const LikeDevices& devices, const Workload& workload) {
  for (const Member& member : devices.members) {
    if (member.agent) CheckRoomForTask(*member.agent, {workload, devices.device});
  }
}

PoolSettings SettingsFor(const DeviceOptions& a, const Device& device, const Context& context,
                         const std::string& name) {
  return {.unit = {a.request, device, a.rest},
          .reconnect_seconds = a.reconnect_seconds,
          .notify = NotifyOf(context),
          .show_status = [&context, name](const std::string& why) {
            context.observer.OnWaiting(name, why);
          }};
}

std::vector<Machine> DescribeMachines(const DeviceOptions& a, const Context& context,
                                      const std::string& save_snapshot) {
  const InterruptScope scope(context.cancel);
  OutputGuard({}, a).Claim(save_snapshot, FileKind::kOther);
  std::vector<Machine> machines;
  if (!a.snapshot.empty()) machines.push_back({.facts = ReadSnapshot(a)});
  for (const Member& member :
       a.snapshot.empty() ? ReachAgents(a, true, context) : std::vector<Member>()) {
    machines.push_back({member.route.unit});
    if (member.agent) machines.back().facts = member.agent->facts();
  }
  if (save_snapshot.empty()) return machines;
  if (machines.size() > 1) throw InputError("a snapshot is of one machine; give one --agent");
  WriteFile(save_snapshot, ToSnapshot(*machines.front().facts));
  return machines;
}

bool NamesAMachine(const DeviceOptions& a) { return !a.agents.empty() || !a.snapshot.empty(); }

Device FindDevice(const DeviceOptions& a, const Log& log, const Context& context) {
  const std::string label = ParseDeviceName(a.request.device).label;
  if (!NamesAMachine(a) && !label.empty()) {
    for (const LoggedDevice& logged : log.Devices(std::nullopt)) {
      const DeviceFacts facts = log.FactsOf(logged);
      const bool knows_enough = !a.request.WantsGpu() || !facts.gpus.empty();
      if (knows_enough && IsMeant(facts, a.request)) return SelectDevice(facts, a.request);
    }
  }
  return a.snapshot.empty() ? ReachOneDevice(a, context).device
                            : SelectDevice(ReadSnapshot(a), a.request);
}

}  // namespace tiletune::api
