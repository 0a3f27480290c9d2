#include "tuner/fleet/agent.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/cores.h"
#include "common/hash.h"
#include "common/interrupt.h"
#include "proto/encoding.h"
#include "proto/wire.h"
#include "tuner/fleet/connection.h"

namespace tiletune {
namespace {

// Other tuners may evict our blobs between our putting them and our asking again.
constexpr int kUploadAttempts = 3;
constexpr double kAskAgainSeconds = 0.25;
constexpr double kRenewalsPerExpiry = 5;

v1::Lease LeaseNamed(const std::string& id) {
  const char* const user = std::getenv("USER");
  v1::Lease lease;
  lease.set_id(id);
  std::string holder = fmt::format(
      "{}{} (process {})", user == nullptr ? "" : user + std::string("@"), HostName(), getpid());
  // The wire takes only valid UTF-8.
  std::ranges::replace_if(holder, [](unsigned char c) { return c > '~'; }, '?');
  lease.set_holder(holder);
  return lease;
}

}  // namespace

Agent::Agent(const Route& route)
    : connection_(std::make_unique<Connection>(route)), conditions_{.unit = route.unit} {
  const v1::Description d = connection_->Describe(false);
  protocol_ = d.protocol_version();
  facts_ = {.label = d.label(),
            .arch = d.arch(),
            .system = connection_->link().is_to_android ? "android" : d.system(),
            .hwcap = d.hwcap(),
            .hwcap2 = d.hwcap2(),
            .sme_vector_bytes = d.sme_vector_bytes(),
            .files = {d.files().begin(), d.files().end()},
            .midrs = {d.midrs().begin(), d.midrs().end()},
            .celsius = {d.celsius().begin(), d.celsius().end()},
            .allowed_cores = {d.allowed_cores().begin(), d.allowed_cores().end()}};
  EraseSerial(facts_);
  hides_battery_ = d.hides_battery();
  worker_memory_bytes_ = d.worker_memory_bytes();
  blob_cache_bytes_ = d.blob_cache_bytes();
  instance_id_ = d.instance_id();
  is_on_this_machine_ = !d.boot_id().empty() && d.boot_id() == BootId();
  lease_seconds_ = std::max(d.lease_seconds(), 0.5);
}

Agent::Agent(Agent&&) noexcept = default;
Agent::~Agent() = default;

bool Agent::is_shared() const { return connection_->link().is_shared; }

void Agent::CheckCanRun(const Program& program) const {
  if (protocol_ < kOldestProtocolOfFormat5 && NeedsFormat5(program))
    throw InputError(
        "the model has loops, branches, open sizes or state, which this agent is too old for; "
        "upgrade it");
}

bool Agent::CanRunCustomKernels() const { return protocol_ >= kOldestProtocolOfCustomKernels; }

void Agent::AskForGpus() {
  facts_.gpus.clear();
  facts_.no_gpu_reason = connection_->link().no_gpu_reason;
  if (!facts_.no_gpu_reason.empty()) return;
  const v1::Description d = connection_->Describe(true);
  for (const v1::Gpu& gpu : d.gpus()) {
    facts_.gpus.emplace_back(gpu.facts().begin(), gpu.facts().end());
  }
  facts_.no_gpu_reason = d.no_gpu_reason();
}

void Agent::AwaitTurn(const Device& device, RestRules rules, const Notify& on_wait) {
  if (lease_id_.empty()) {
    lease_id_ = RandomId();
    connection_->HoldLease(LeaseNamed(lease_id_), lease_seconds_ / kRenewalsPerExpiry);
  }
  Await({device.cores, device.gpu.has_value(), rules, on_wait});
  // In the midst of a trial, only a wait that has a bound will do.
  last_turn_ = {device.cores, device.gpu.has_value(), {rules.cool_seconds, 0}, on_wait};
}

Report Agent::Run(const Job& job, const Blobs& blobs, const BlobViews& views) {
  Report report = RunOnce(job, blobs, views);
  if (!conditions_.was_throttled || !job.timing || report.failure) return report;
  if (last_turn_) Await(*last_turn_);
  return RunOnce(job, blobs, views);
}

void Agent::Await(const Turn& turn) {
  v1::TurnRequest request;
  *request.mutable_lease() = LeaseNamed(lease_id_);
  request.mutable_cores()->Assign(turn.cores.begin(), turn.cores.end());
  request.set_uses_gpu(turn.uses_gpu);
  request.set_cool_seconds(turn.rules.cool_seconds);
  request.set_least_battery_percent(turn.rules.least_battery_percent);
  for (;; SleepUnlessInterrupted(kAskAgainSeconds)) {
    const std::string hindrance = connection_->AskTurn(request).hindrance();
    if (hindrance.empty()) return;
    turn.on_wait(hindrance);
  }
}

Report Agent::RunOnce(const Job& job, const Blobs& blobs, const BlobViews& views) {
  v1::RunRequest request;
  request.set_job(Encode(job));
  if (!lease_id_.empty()) *request.mutable_lease() = LeaseNamed(lease_id_);
  const Notify on_wait = last_turn_ ? last_turn_->on_wait : nullptr;
  request.set_wants_hindrances(on_wait != nullptr);
  v1::RunReply reply = connection_->Run(request, on_wait);
  for (int attempt = 0; !reply.missing_blobs().empty();
       reply = connection_->Run(request, on_wait)) {
    if (++attempt > kUploadAttempts) {
      throw JobError("the references do not fit in the agent's cache; raise its --cache-mb");
    }
    for (const std::string& hash : reply.missing_blobs()) {
      if (!blobs.contains(hash) && !views.contains(hash))
        throw JobError("the agent asks for an unknown blob");
      connection_->PutBlob(hash, views.contains(hash) ? views.at(hash) : blobs.at(hash));
    }
  }
  const v1::Conditions& c = reply.conditions();
  conditions_.clock_khz = c.clock_khz() > 0 ? std::optional(c.clock_khz()) : std::nullopt;
  conditions_.celsius = c.has_celsius() ? std::optional(c.celsius()) : std::nullopt;
  conditions_.was_throttled = c.was_throttled();
  if (std::optional<Report> report = Decode<Report>(reply.report_chunk())) return *report;
  throw AgentLost("{} sent no report; it may be shutting down", conditions_.unit);
}

}  // namespace tiletune
