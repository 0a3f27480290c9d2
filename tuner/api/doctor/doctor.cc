#include "tuner/api/doctor/doctor.h"

#include <regex>

#include "common/core_list.h"
#include "common/interrupt.h"
#include "common/text.h"
#include "kernels/ops/registry.h"
#include "kernels/program/build.h"
#include "proto/wire.h"
#include "tuner/api/doctor/probes.h"
#include "tuner/api/machines.h"
#include "tuner/api/output_guard.h"
#include "tuner/measure/test_bench.h"

namespace tiletune::api {
namespace {

constexpr std::string_view kAdb = "adb://";
constexpr const char* kSendTheReport = "attach the report to a bug report";
constexpr double kBriefSeconds = 0.05;

// Of one probe.
struct Outcome {
  BenchResult result;
  std::string config;
  double flops = 0;

  std::string Trouble() const {
    return fmt::format("{}: {}", Name(result.failure->fault), result.failure->detail);
  }
};

class Examination {
 public:
  Examination(const DoctorOptions& options, const Context& context)
      : options_(options), context_(context) {}

  void Run() {
    if (!CheckRouteAndAgent()) return;
    try {
      CheckDevice();
    } catch (const InputError& error) {
      Add("agent", "", "failed", error.what(), kSendTheReport);
    }
    report_["snapshot"] = Json::parse(ToSnapshot(facts_));
    report_["snapshot"].erase("label");
  }

  const Json& report() const { return report_; }

  Json ReportToShare() const {
    Json shared = report_;
    const auto scrub = [&](Json& text) { text = Anonymous(text); };
    for (Json& row : shared["checks"]) {
      if (row["verdict"] != "ok") scrub(row["detail"]);
    }
    for (Json& row : shared["benchmark"]) scrub(row["detail"]);
    if (shared["snapshot"].contains("no_gpu_reason")) scrub(shared["snapshot"]["no_gpu_reason"]);
    return shared;
  }

 private:
  // Without the machine's name or serial, or folders, which may have a user's name.
  std::string Anonymous(std::string text) const {
    // adb names phones by their serials alone, but ssh and gRPC may name anything.
    const bool may_name_anything =
        !options_.agents.empty() && !options_.agents[0].starts_with(kAdb);
    for (const std::string& message : route_messages_) {
      if (may_name_anything && text.ends_with(message))
        return "(left out, as it may name the machine)";
    }
    static const std::regex kPhone(R"(adb://[^\s']+)");
    static const std::regex kFolder(R"((')/[^']*/|(^|[\s(])/\S*/)");
    text = std::regex_replace(std::regex_replace(text, kPhone, "adb://*"), kFolder, "$1$2*/");
    const std::string name = route_.unit.substr(route_.unit.starts_with(kAdb) ? kAdb.size() : 0);
    for (size_t at = 0; !name.empty() && (at = text.find(name, at)) != std::string::npos;)
      text.replace(at++, name.size(), "*");
    return text;
  }

  void CheckDevice() {
    const Processor processor = DescribeProcessor(facts_);
    const std::vector<std::string> selectors = Selectors(facts_);
    Add("agent", "", "ok", fmt::format("{} on {} {}", processor.model, facts_.arch, facts_.system));
    CheckUnusableCores(processor);
    for (size_t i = 0; i < selectors.size(); ++i) CheckPinning(selectors[i], processor.clusters[i]);
    CheckSensors();
    for (const std::string& selector : selectors) CheckIsas("isa", selector);
    CheckGpus();
    if (options_.benchmark) Benchmark();
  }

  void Add(const char* check, const std::string& device, const char* verdict,
           const std::string& detail, const std::string& advice = "") {
    report_["checks"].push_back({{"check", check},
                                 {"device", device},
                                 {"verdict", verdict},
                                 {"detail", detail},
                                 {"advice", advice}});
  }

  // Their errors say what to do.
  bool CheckRouteAndAgent() {
    bool is_open = false;
    try {
      route_ = AllRoutes(options_, context_).front();
      Route watched = route_;
      watched.open = [&] {
        std::unique_ptr<Link> link = route_.open();
        is_open = true;
        Add("route", "", "ok", options_.agents.empty() ? "this machine" : "open");
        return link;
      };
      facts_ = agent_.emplace(watched).facts();
    } catch (const JobError& error) {
      Add(is_open ? "agent" : "route", "", "failed", route_messages_.emplace_back(error.what()));
      return false;
    }
    return true;
  }

  // A driver may take the whole agent down, so each call reaches it anew if it must.
  template <typename Call>
  std::optional<std::string> TroubleWith(const Call& call) try {
    if (!agent_) agent_.emplace(route_);
    call(*agent_);
    return std::nullopt;
  } catch (const JobError& error) {
    agent_.reset();
    return route_messages_.emplace_back(error.what());
  }

  Outcome Try(const Probe& probe, double seconds = 0) {
    const Task task{ParseSpelling(probe.workload), SelectDevice(facts_, probe.request)};
    const Problem problem{task.workload, task.device.target};
    const OrFailure<Config> config = CompleteConfig(problem, ParseConfig(probe.config));
    if (const auto* failure = std::get_if<Failure>(&config)) return {{.failure = *failure}};
    const OrFailure<Program> built = BuildProgram(problem, std::get<Config>(config));
    if (const auto* failure = std::get_if<Failure>(&built)) return {{.failure = *failure}};

    Outcome outcome{.config = Spell(std::get<Config>(config)), .flops = task.workload->Flops()};
    const std::optional<std::string> trouble = TroubleWith([&](Agent& agent) {
      agent.AwaitTurn(task.device, {.least_battery_percent = 0},
                      [&](const std::string& why) { context_.observer.OnWaiting("", why); });
      context_.observer.OnIdle("");
      TestBench bench(agent, task);
      const auto& program = std::get<Program>(built);
      outcome.result = seconds > 0 ? bench.Finals({&program, 1}, seconds) : bench.Check(program);
    });
    if (trouble) outcome.result.failure = Failure{Fault::kDeviceError, *trouble};
    return outcome;
  }

  void Judge(const char* check, const Probe& probe, const std::string& what,
             const std::string& advice, double seconds = 0) {
    const Outcome outcome = Try(probe, seconds);
    if (!outcome.result.failure) return Add(check, probe.request.device, "ok", what);
    Add(check, probe.request.device, "failed", fmt::format("{}: {}", what, outcome.Trouble()),
        advice);
  }

  void CheckUnusableCores(const Processor& processor) {
    const std::vector<int> unusable = processor.Unusable();
    if (unusable.empty()) return;
    Add("pinning", "", "warning", ExplainUnusable(processor, unusable),
        "turn off battery saving, keep the screen on, and start the agent outside any cpuset");
  }

  // The worker confirms after each timing that every thread is still on its core.
  void CheckPinning(const std::string& selector, const Cluster& cluster) {
    Judge("pinning", PinningProbe(facts_, selector, static_cast<int>(cluster.cpus.size())),
          fmt::format("cores {} ({})", SpellCoreList(cluster.cpus), cluster.core),
          "turn off battery saving and let the device cool, or name other cores with --device",
          kBriefSeconds);
  }

  void CheckSensors() {
    const Outcome timed = Try(PinningProbe(facts_, "cpu", 1), kBriefSeconds);
    if (timed.result.failure) {
      return Add("sensors", "", "failed", "a timing: " + timed.Trouble(), kSendTheReport);
    }
    const Conditions& seen = timed.result.conditions;
    if (seen.celsius) {
      Add("sensors", "", "ok", fmt::format("{:.0f} C", *seen.celsius));
    } else {
      Add("sensors", "", "warning", "no temperature can be read",
          "keep the device cool while it is tuned");
    }
    if (seen.clock_khz) {
      Add("sensors", "", "ok", fmt::format("{} MHz", *seen.clock_khz / 1000));
    } else {
      Add("sensors", "", "warning", "no clock can be read, so throttling may go unseen",
          "time the winners again with tune --remeasure");
    }
    if (agent_ && agent_->hides_battery())
      Add("sensors", "", "warning", "the battery's level cannot be read",
          "keep the phone on a charger");
  }

  void CheckIsas(const char* check, const std::string& selector) {
    std::string right;
    for (const Probe& probe : IsaProbes(facts_, selector)) {
      const std::string avoid = !right.empty()             ? "use --isa " + right
                                : probe.request.WantsGpu() ? "use --device cpu or a newer driver"
                                                           : "use another --device";
      Judge(check, probe, probe.request.isa, fmt::format("{}, and {}", avoid, kSendTheReport));
      const bool is_level = probe.request.isa.find('+') == std::string::npos;
      if (is_level && report_["checks"].back()["verdict"] == "ok") right = probe.request.isa;
    }
  }

  void CheckGpus() {
    const std::optional<std::string> trouble = TroubleWith([&](Agent& agent) {
      agent.AskForGpus();
      facts_ = agent.facts();
    });
    if (trouble || facts_.no_gpu_reason.starts_with(kVulkanFailed)) {
      Add("gpu", "", "failed", trouble.value_or(facts_.no_gpu_reason),
          fmt::format("use --device cpu, and {}", kSendTheReport));
      return;
    }
    if (facts_.gpus.empty()) return Add("gpu", "", "warning", facts_.no_gpu_reason);
    for (int i = 0; i < std::ssize(facts_.gpus); ++i) {
      const GpuInfo gpu = DescribeGpu(facts_, i);
      Add("gpu", GpuSelector(facts_, i), "ok", fmt::format("{}, {}", gpu.name, gpu.driver));
      CheckIsas("gpu", GpuSelector(facts_, i));
    }
  }

  void Benchmark() {
    const std::vector<Probe> probes = BenchmarkProbes(facts_);
    context_.Note(fmt::format("timing {}", Count(std::ssize(probes), "kernel")));
    for (const Probe& probe : probes) {
      const Outcome outcome = Try(probe, /*seconds=*/1);
      const BenchResult& result = outcome.result;
      const auto seconds =
          result.failure ? std::nullopt : std::optional(Summarize(result.times[0].seconds).seconds);
      report_["benchmark"].push_back(
          {{"device", probe.request.device},
           {"workload", probe.workload},
           {"given", probe.config},
           {"config", outcome.config},
           {"seconds", OrNull(seconds)},
           {"gflops", seconds ? Json(outcome.flops / *seconds / 1e9) : Json()},
           {"clock_khz", OrNull(result.conditions.clock_khz)},
           {"celsius", OrNull(result.conditions.celsius)},
           {"detail", result.failure ? outcome.Trouble() : ""}});
    }
  }

  const DoctorOptions& options_;
  const Context& context_;
  Route route_;
  std::optional<Agent> agent_;
  DeviceFacts facts_;
  Json report_ = {{"tiletune_version", TILETUNE_VERSION},
                  {"checks", Json::array()},
                  {"benchmark", Json::array()},
                  {"snapshot", nullptr}};
  std::vector<std::string> route_messages_;
};

}  // namespace

Json Doctor(const DoctorOptions& options, const Context& context) {
  const InterruptScope scope(context.cancel);
  if (options.agents.size() > 1) throw InputError("the doctor sees one machine; give one --agent");
  OutputGuard({}, options).Claim(options.output, FileKind::kOther);
  Examination examination(options, context);
  examination.Run();
  WriteFile(options.output, FormatJson(examination.ReportToShare()));
  return examination.report();
}

}  // namespace tiletune::api
