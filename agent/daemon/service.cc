#include "agent/daemon/service.h"

#include <spdlog/spdlog.h>

#include <mutex>
#include <thread>

#include "agent/daemon/battery.h"
#include "agent/daemon/blob_cache.h"
#include "agent/daemon/credentials.h"
#include "agent/daemon/device_files.h"
#include "agent/daemon/device_lock.h"
#include "agent/daemon/leases.h"
#include "agent/daemon/rest.h"
#include "agent/daemon/supervisor.h"
#include "common/clock.h"
#include "common/cores.h"
#include "common/error.h"
#include "common/hash.h"
#include "common/isolated_cores.h"
#include "common/text.h"
#include "proto/agent.grpc.pb.h"
#include "proto/encoding.h"
#include "proto/wire.h"

namespace tiletune {
namespace {

std::vector<std::string> WorkerCommand(const ServiceOptions& options, bool for_gpu) {
  std::vector<std::string> command = for_gpu ? options.gpu_worker_command : options.worker_command;
  command.push_back(for_gpu ? "--gpu" : std::to_string(options.worker_memory_bytes));
  return command;
}

// By a worker of its own, so that a broken driver costs only the GPUs.
void DescribeGpus(const ServiceOptions& options, v1::Description& description) try {
  const fb::HelloT hello = Supervisor(WorkerCommand(options, true)).hello();
  description.set_no_gpu_reason(hello.no_gpu_reason);
  for (const fb::GpuFactsT& gpu : hello.gpus) {
    auto& facts = *description.add_gpus()->mutable_facts();
    for (const fb::FactT& fact : gpu.facts) facts[fact.name] = fact.value;
  }
} catch (const JobError& error) {
  description.set_no_gpu_reason(fmt::format("{}: {}", kVulkanFailed, error.what()));
}

struct State {
  Clock clock;
  std::optional<Heat> heat;

  bool is_at_limit() const { return heat && heat->headroom <= 0; }
};

void NoteConditions(const State& before, const State& after, v1::Conditions& conditions) {
  conditions.set_clock_khz(after.clock.khz);
  if (after.heat) conditions.set_celsius(after.heat->celsius);
  conditions.set_was_throttled(HasFallen(after.clock.ceiling, before.clock.ceiling) ||
                               (after.is_at_limit() && !before.is_at_limit()));
}

class AgentService final : public v1::Agent::Service {
 public:
  explicit AgentService(ServiceOptions options)
      : options_(std::move(options)),
        sensors_(options_.root),
        leases_(options_.lease_seconds, options_.lease_file),
        blobs_(options_.blob_cache_bytes),
        supervisor_(WorkerCommand(options_, false)) {}

  grpc::Status Describe(grpc::ServerContext* context, const v1::DescribeRequest* request,
                        v1::Description* description) override {
    return Guarded(*context, [&] {
      FillIn(*description);
      if (request->with_gpus()) DescribeGpus(options_, *description);
    });
  }

  grpc::Status PutBlob(grpc::ServerContext* context, grpc::ServerReader<v1::BlobChunk>* chunks,
                       v1::PutBlobReply* /*reply*/) override {
    return Guarded(*context, [&] { ReceiveBlob(*chunks); });
  }

  grpc::Status Run(grpc::ServerContext* context, const v1::RunRequest* request,
                   grpc::ServerWriter<v1::RunReply>* replies) override {
    return Guarded(*context, [&] { RunJob(*context, *request, *replies); });
  }

  grpc::Status AskTurn(grpc::ServerContext* context, const v1::TurnRequest* request,
                       v1::TurnReply* reply) override {
    return Guarded(*context, [&] { reply->set_hindrance(Hindrance(*request)); });
  }

  grpc::Status HoldLease(grpc::ServerContext* context, grpc::ServerReader<v1::Lease>* renewals,
                         v1::HoldLeaseReply* /*reply*/) override {
    return Guarded(*context, [&] {
      v1::Lease lease;
      for (v1::Lease next; renewals->Read(&next); lease = next)
        leases_.Renew(next.id(), next.holder());
      leases_.Release(lease.id());
    });
  }

 private:
  // Every call goes through here, which checks the token and turns errors into statuses.
  grpc::Status Guarded(const grpc::ServerContext& context, const std::function<void()>& handle) {
    if (!IsAuthorized(context)) {
      spdlog::warn("refused {}: wrong or missing token", context.peer());
      return {grpc::StatusCode::UNAUTHENTICATED, "wrong or missing token"};
    }
    const auto meant = context.client_metadata().find(kInstanceKey);
    if (meant != context.client_metadata().end() && meant->second != instance_id_)
      return {grpc::StatusCode::UNAVAILABLE, "the agent has restarted; describe it again"};
    try {
      handle();
      return grpc::Status::OK;
    } catch (const InputError& error) {
      return {grpc::StatusCode::INVALID_ARGUMENT, error.what()};
    } catch (const std::exception& error) {
      spdlog::error("{}", error.what());
      return {grpc::StatusCode::INTERNAL, error.what()};
    }
  }

  bool IsAuthorized(const grpc::ServerContext& context) const {
    if (options_.token.empty()) return true;
    const auto found = context.client_metadata().find(kTokenKey);
    return found != context.client_metadata().end() &&
           SecretsMatch({found->second.data(), found->second.size()},
                        kTokenPrefix + options_.token);
  }

  void FillIn(v1::Description& description) {
    description.set_protocol_version(kProtocolVersion);
    description.set_oldest_protocol_version(kOldestClientProtocol);
    description.set_agent_version(TILETUNE_VERSION);
    description.set_label(options_.label);
    description.set_arch(supervisor_.hello().arch);
    description.set_system(SystemName(options_.root));
    description.set_hwcap(supervisor_.hello().hwcap);
    description.set_hwcap2(supervisor_.hello().hwcap2);
    description.set_sme_vector_bytes(supervisor_.hello().sme_vector_bytes);
    for (const fb::CoreId& id : supervisor_.hello().core_ids) {
      (*description.mutable_midrs())[id.core()] = id.midr();
    }
    const auto files = ReadDeviceFiles(options_.root);
    description.mutable_files()->insert(files.begin(), files.end());
    const auto temperatures = sensors_.ReadTemperatures();
    description.mutable_celsius()->insert(temperatures.begin(), temperatures.end());
    for (const int core : WakeAllowedCores()) description.add_allowed_cores(core);
    description.set_hides_battery(description.system() == "android" && !battery_.Read());
    description.set_worker_memory_bytes(options_.worker_memory_bytes);
    description.set_blob_cache_bytes(blobs_.capacity());
    description.set_instance_id(instance_id_);
    description.set_boot_id(BootId());
    description.set_lease_seconds(leases_.expiry_seconds());
  }

  std::string Hindrance(const v1::TurnRequest& request) {
    leases_.Renew(request.lease().id(), request.lease().holder());
    if (const std::optional<std::string> rival = leases_.Rival(request.lease().id())) {
      return "in use by " + (rival->empty() ? "another tuner" : *rival) + "; waiting for our turn";
    }
    const uint32_t least = request.least_battery_percent();
    std::string flat = least == 0 ? "" : CheckBattery(battery_.Read(), least);
    if (!flat.empty()) return flat;
    const std::vector<int> cores(request.cores().begin(), request.cores().end());
    const std::scoped_lock lock(cooling_mutex_);
    return cooling_[{cores, request.uses_gpu()}].Check(
        sensors_.ReadClock(cores, request.uses_gpu()), sensors_.ReadHeat(), request.cool_seconds(),
        uptime_.Seconds());
  }

  void ReceiveBlob(grpc::ServerReader<v1::BlobChunk>& chunks) {
    v1::BlobChunk chunk;
    if (!chunks.Read(&chunk)) throw InputError("a blob needs at least one chunk");
    const std::string hash = chunk.hash();
    const uint64_t size = chunk.total_bytes();
    if (size > blobs_.capacity()) {
      throw InputError("a blob of {} exceeds the agent's cache; raise its --cache-mb",
                       FormatBytes(static_cast<double>(size)));
    }
    std::string bytes;
    bytes.reserve(size);
    do {
      if (chunk.data().size() > size - bytes.size())
        throw InputError("a blob is longer than its total_bytes");
      bytes += chunk.data();
    } while (chunks.Read(&chunk));
    if (Hash(bytes) != hash) throw InputError("a blob does not match its hash");
    blobs_.Put(hash, std::move(bytes));
  }

  void RunJob(const grpc::ServerContext& context, const v1::RunRequest& request,
              grpc::ServerWriter<v1::RunReply>& replies) {
    const std::optional<Job> job = Decode<Job>(request.job());
    if (!job) throw InputError("malformed job: it is not a FlatBuffer of job.fbs");
    Validate(*job);

    v1::RunReply reply;
    std::map<std::string, Blob> blobs;
    for (const std::string& hash : BlobsOf(*job)) {
      if (!(blobs[hash] = blobs_.Find(hash))) reply.add_missing_blobs(hash);
    }
    if (reply.missing_blobs_size() > 0) {
      replies.Write(reply);
      return;
    }

    leases_.Renew(request.lease().id(), request.lease().holder());
    while (leases_.Rival(request.lease().id()) && !context.IsCancelled()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    const State before = ReadState(*job);
    const auto tell = [&](const std::string& hindrance) {
      v1::RunReply notice;
      notice.set_hindrance(hindrance);
      if (request.wants_hindrances()) replies.Write(notice);
    };
    const std::optional<Report> report =
        RunAlone(*job, blobs, [&] { return context.IsCancelled(); }, tell);
    if (!report) return;
    NoteConditions(before, ReadState(*job), *reply.mutable_conditions());
    if (report->failure) {
      const Failure failure = ToFailure(*report->failure);
      spdlog::info("{}: {}", Name(failure.fault), failure.detail);
    }
    const std::string bytes = Encode(*report);
    for (size_t sent = 0; sent < bytes.size(); sent += kChunkBytes) {
      reply.set_report_chunk(bytes.substr(sent, kChunkBytes));
      if (!replies.Write(reply)) return;
    }
  }

  State ReadState(const Job& job) const {
    return {sensors_.ReadClock(job.cores, job.gpu != nullptr), sensors_.ReadHeat()};
  }

  std::optional<Report> RunAlone(const Job& job, const std::map<std::string, Blob>& blobs,
                                 const std::function<bool()>& cancelled, const OnWait& on_wait) {
    const std::scoped_lock turn(worker_mutex_);
    const std::optional<DeviceLock> lock = LockDevices(job, cancelled, on_wait);
    if (!lock || cancelled()) return std::nullopt;
    if (!job.gpu) return supervisor_.Run(job, blobs, cancelled);
    try {
      Supervisor& supervisor =
          gpu_supervisors_.try_emplace(job.gpu->index, WorkerCommand(options_, true)).first->second;
      return supervisor.Run(job, blobs, cancelled);
    } catch (const JobError& error) {
      // After a reset, a driver may take a while to start again.
      return FailedReport({Fault::kDeviceError, error.what()});
    }
  }

  const ServiceOptions options_;
  const std::string instance_id_ = RandomId();
  const Stopwatch uptime_;
  const Sensors sensors_;
  BatteryGauge battery_{options_.root};
  Leases leases_;
  std::mutex cooling_mutex_;
  // By cores, and whether for the GPU.
  std::map<std::pair<std::vector<int>, bool>, CoolingOff> cooling_;
  BlobCache blobs_;
  std::mutex worker_mutex_;
  Supervisor supervisor_;
  std::map<uint32_t, Supervisor> gpu_supervisors_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAgentService(ServiceOptions options) {
  return std::make_unique<AgentService>(std::move(options));
}

}  // namespace tiletune
