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

// All at once, and each agent only once, by however many addresses it is named.
std::vector<Member> ReachAgents(const DeviceOptions& options, bool with_gpus,
                                const Context& context) {
  const std::vector<Route> routes = AllRoutes(options, context);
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

DeviceFacts ReadSnapshot(const DeviceOptions& options) {
  if (!options.agents.empty())
    throw InputError("--snapshot and --agent both name the device; keep one");
  return ParseSnapshot(ReadFile(options.snapshot), options.snapshot);
}

}  // namespace

std::vector<Route> AllRoutes(const DeviceOptions& options, const Context& context) {
  if (options.agents.empty() && (options.insecure || !options.credentials.empty())) {
    throw InputError("--credentials and --insecure are for a remote agent; add --agent HOST:PORT");
  }
  if (options.agents.empty()) {
    return {LocalRoute({context.tools / "tiletune-agent", "--upload-mb",
                        std::to_string(options.upload_bytes >> 20)})};
  }
  std::vector<Route> routes;
  for (const std::string& agent : options.agents) {
    for (Route& route : FindRoutes(
             agent, {options.credentials, options.insecure, NotifyOf(context), context.tools})) {
      // An address is left to its agent's id, as two pairing files may have the same by mistake.
      const bool is_repeated = route.unit.find("://") != std::string::npos &&
                               std::ranges::count(routes, route.unit, &Route::unit) > 0;
      if (!is_repeated) routes.push_back(std::move(route));
    }
  }
  return routes;
}

std::vector<LikeDevices> ReachDevices(const DeviceOptions& options, const Context& context) {
  std::vector<Member> members = ReachAgents(options, options.request.WantsGpu(), context);
  std::vector<LikeDevices> groups;
  std::vector<Route> absent;
  std::vector<std::string> other_labels;
  for (Member& member : members) {
    if (!member.agent) {
      absent.push_back(member.route);
    } else if (members.size() > 1 && !IsMeant(member.agent->facts(), options.request)) {
      other_labels.push_back(LabelOf(member.agent->facts()));
    } else {
      const Device device = SelectOn(member, options.request, members.size() > 1);
      WarnIfNotFastest(device, options.request, context);
      AddToItsLike(groups, device, std::move(member));
    }
  }
  if (groups.empty() && !absent.empty()) {
    throw JobError("the agents that answer are {}, and not '{}'; bring back {}",
                   Join(other_labels, ", "), options.request.device, absent.front().name);
  }
  if (groups.empty()) {
    throw InputError("no agent has the device '{}'; those that answer are {}",
                     options.request.device, Join(other_labels, ", "));
  }
  TellApart(groups);
  // What they are is not known until they answer.
  for (LikeDevices& group : groups) {
    for (const Route& route : absent) group.members.push_back({route});
  }
  return groups;
}

LikeDevices ReachOneDevice(const DeviceOptions& options, const Context& context) {
  std::vector<LikeDevices> groups = ReachDevices(options, context);
  if (groups.size() == 1) return std::move(groups[0]);
  std::vector<std::string> names;
  for (const LikeDevices& group : groups) names.push_back(group.device.name);
  throw InputError(
      "this command is for one device, and these differ: {}; pick one with --device, or give one "
      "--agent",
      Join(names, ", "));
}

void CheckFits(const LikeDevices& devices, const Workload& workload) {
  if (workload->is_custom()) ToolchainFor(devices.device.target).RequireSourceCompiler();
  for (const Member& member : devices.members) {
    if (member.agent) CheckRoomForTask(*member.agent, {workload, devices.device});
  }
}

PoolSettings SettingsFor(const DeviceOptions& options, const Device& device, const Context& context,
                         const std::string& name) {
  return {.unit = {options.request, device, options.rest},
          .reconnect_seconds = options.reconnect_seconds,
          .notify = NotifyOf(context),
          .show_status = [&context, name](const std::string& why) {
            context.observer.OnWaiting(name, why);
          }};
}

std::vector<Machine> DescribeMachines(const DeviceOptions& options, const Context& context,
                                      const std::string& save_snapshot) {
  const InterruptScope scope(context.cancel);
  OutputGuard({}, options).Claim(save_snapshot, FileKind::kOther);
  std::vector<Machine> machines;
  if (!options.snapshot.empty()) machines.push_back({.facts = ReadSnapshot(options)});
  for (const Member& member :
       options.snapshot.empty() ? ReachAgents(options, true, context) : std::vector<Member>()) {
    machines.push_back({member.route.unit});
    if (member.agent) machines.back().facts = member.agent->facts();
  }
  if (save_snapshot.empty()) return machines;
  if (machines.size() > 1) throw InputError("a snapshot is of one machine; give one --agent");
  WriteFile(save_snapshot, ToSnapshot(*machines.front().facts));
  return machines;
}

bool NamesAMachine(const DeviceOptions& options) {
  return !options.agents.empty() || !options.snapshot.empty();
}

Device FindDevice(const DeviceOptions& options, const Log& log, const Context& context) {
  const std::string label = ParseDeviceName(options.request.device).label;
  if (!NamesAMachine(options) && !label.empty()) {
    for (const LoggedDevice& logged : log.Devices(std::nullopt)) {
      const DeviceFacts facts = log.FactsOf(logged);
      const bool knows_enough = !options.request.WantsGpu() || !facts.gpus.empty();
      if (knows_enough && IsMeant(facts, options.request))
        return SelectDevice(facts, options.request);
    }
  }
  return options.snapshot.empty() ? ReachOneDevice(options, context).device
                                  : SelectDevice(ReadSnapshot(options), options.request);
}

}  // namespace tiletune::api
