#include "agent/daemon/supervisor.h"

#include <csignal>

#include "common/error.h"
#include "common/text.h"
#include "proto/encoding.h"

namespace tiletune {
namespace {

constexpr double kStartSeconds = 30;
// For a worker that is killed from outside as it starts.
constexpr int kMaxStarts = 3;
constexpr int kStallSeconds = 5;
constexpr double kPollSeconds = 0.05;
constexpr double kLastWordsSeconds = 0.1;
// From the closing of a dying worker's socket to its exit.
constexpr double kExitSeconds = 2;

Report Suspended() {
  return FailedReport({Fault::kDeviceError, "the worker was suspended from outside"});
}

}  // namespace

Supervisor::Supervisor(std::vector<std::string> worker_command)
    : command_(std::move(worker_command)), hello_(StartWorker()) {}

std::optional<Report> Supervisor::Run(const Job& job, const std::map<std::string, Blob>& blobs,
                                      const std::function<bool()>& cancelled) {
  // An idle worker is silent, so anything to read means that it died, through no fault of this job.
  if (!worker_ || worker_->channel().Wait(0) || worker_->IsStopped()) StartWorker();
  worker_->channel().Send(Encode(job));
  std::optional<Report> report = Follow(job.call_limit_seconds, blobs, cancelled);
  // A model that refuses its inputs has done no harm, and its state must outlast that.
  const bool was_refused = job.stream && report && report->failure && report->failure->status != 0;
  if (!report || (report->failure && !was_refused)) worker_.reset();
  return report;
}

fb::HelloT Supervisor::StartWorker() {
  for (int starts = 1;; ++starts) {
    worker_ = std::make_unique<ChildProcess>(command_);
    worker_->channel().LimitStalls(kStallSeconds);
    const bool has_stirred = worker_->channel().Wait(kStartSeconds);
    const auto event = has_stirred ? Receive() : std::nullopt;
    if (event && event->AsHello() != nullptr) return *event->AsHello();
    if (!has_stirred && !worker_->IsStopped()) {
      worker_.reset();
      throw JobError("the worker '{}' said nothing for {}; run it with --version to see why",
                     command_[0], FormatSeconds(kStartSeconds));
    }
    const ChildProcess::Ending ending = worker_->Finish();
    if (ending.was_killed && starts < kMaxStarts) continue;
    throw JobError("the worker '{}' {} before it was ready; run it with --version to see why",
                   command_[0], ending.description);
  }
}

std::optional<fb::WorkerEventUnion> Supervisor::Receive() {
  const std::optional<std::string> bytes = worker_->channel().Receive();
  auto message = bytes ? Decode<fb::WorkerMessageT>(*bytes) : std::nullopt;
  if (!message) return std::nullopt;
  return std::move(message->event);
}

std::optional<Report> Supervisor::Follow(double call_limit_seconds,
                                         const std::map<std::string, Blob>& blobs,
                                         const std::function<bool()>& cancelled) {
  // Polls are counted in place of reading the clock, so that a spell of suspension is not charged.
  double silence = 0;
  while (!cancelled()) {
    if (!worker_->channel().Wait(kPollSeconds)) {
      if (worker_->IsStopped()) return Suspended();
      silence += kPollSeconds;
      if (silence >= call_limit_seconds + kHeartbeatSeconds) {
        return StopOverdueWorker(call_limit_seconds);
      }
      continue;
    }
    silence = 0;
    std::optional<fb::WorkerEventUnion> event = Receive();
    if (!event) {
      if (worker_->IsStopped()) return Suspended();
      const ChildProcess::Ending ending = worker_->Finish(kExitSeconds);
      if (ending.lingered)
        return FailedReport({Fault::kCrash, "the worker's messages were garbled"});
      return FailedReport({ending.was_killed ? Fault::kDeviceError : Fault::kCrash,
                           "the worker " + ending.description});
    }
    if (Report* report = event->AsReport()) {
      // Those are its last words on a SIGTERM, and this one was not ours.
      const bool was_stopped =
          report->failure && ToFailure(*report->failure).fault == Fault::kTimeout;
      return was_stopped ? FailedReport({Fault::kDeviceError, "the worker was told to stop"})
                         : std::move(*report);
    }
    if (const fb::BlobRequestT* request = event->AsBlobRequest()) {
      const auto blob = blobs.find(request->hash);
      worker_->channel().Send(blob == blobs.end() ? std::string_view() : *blob->second);
    }
  }
  return std::nullopt;
}

// SIGTERM asks which program is running. The kill that follows needs no consent.
Report Supervisor::StopOverdueWorker(double call_limit_seconds) {
  worker_->Signal(SIGTERM);
  const auto event = worker_->channel().Wait(kLastWordsSeconds) ? Receive() : std::nullopt;
  const Report* last_words = event ? event->AsReport() : nullptr;
  return FailedReport(
      {Fault::kTimeout, fmt::format("one call ran past {}", FormatSeconds(call_limit_seconds))},
      last_words != nullptr && last_words->failure ? last_words->failure->program : -1);
}

}  // namespace tiletune
