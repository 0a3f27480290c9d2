#include "tuner/fleet/connection.h"

#include <fcntl.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/grpcpp.h>

#include <condition_variable>
#include <mutex>

#include "common/interrupt.h"
#include "proto/wire.h"

namespace tiletune {
namespace {

using namespace std::chrono_literals;

constexpr auto kRemoteGreeting = 5s;
// For an answer that has to wait for a program or a driver to start.
constexpr auto kSlowGreeting = 60s;

// False if it was stopped.
bool Sleep(const std::stop_token& stop, std::chrono::duration<double> length) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, length, [] { return false; });
  return !stop.stop_requested();
}

// gRPC dials again in silence, and another device may have the address by then.
void AddressCall(grpc::ClientContext& context, const Link& link, const std::string& instance_id) {
  if (!link.endpoint.token.empty())
    context.AddMetadata(kTokenKey, kTokenPrefix + link.endpoint.token);
  if (!instance_id.empty()) context.AddMetadata(kInstanceKey, instance_id);
}

// One call's context, cancelled when its thread is interrupted.
class Call {
 public:
  Call(const Link& link, const std::string& instance_id) {
    AddressCall(context_, link, instance_id);
  }

  grpc::ClientContext* context() { return &context_; }

 private:
  grpc::ClientContext context_;
  std::jthread watcher_{[this, flag = FlagOfThisThread()](const std::stop_token& stop) {
    const InterruptScope scope(flag);
    while (Sleep(stop, 50ms)) {
      if (WasInterrupted()) context_.TryCancel();
    }
  }};
};

std::shared_ptr<grpc::Channel> Dial(Link& link) {
  // gRPC's messages only repeat its statuses, which we put into words, unless it is about to abort.
  gpr_set_log_function([](gpr_log_func_args* log) {
    if (std::string_view(log->message).starts_with("assertion")) {
      fmt::print(stderr, "gRPC: {}:{}: {}\n", log->file, log->line, log->message);
    }
  });
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  if (link.socket) {
    fcntl(link.socket.get(), F_SETFL, O_NONBLOCK);
    return grpc::CreateCustomInsecureChannelFromFd("private", link.socket.Release(), arguments);
  }
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Or a new channel would sit out the back-off of the one before it.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  std::shared_ptr<grpc::ChannelCredentials> security = grpc::InsecureChannelCredentials();
  if (!link.endpoint.certificate.empty()) {
    arguments.SetSslTargetNameOverride(kCertificateName);
    security = grpc::SslCredentials({.pem_root_certs = link.endpoint.certificate});
  }
  return grpc::CreateCustomChannel("dns:///" + link.endpoint.address, security, arguments);
}

}  // namespace

Connection::Connection(const Route& route)
    : name_(route.name), link_(route.open()), stub_(v1::Agent::NewStub(Dial(*link_))) {}

v1::Description Connection::Describe(bool with_gpus) {
  Call call(*link_, instance_id_);
  const bool may_be_slow = link_->endpoint.address.empty() || with_gpus;
  call.context()->set_deadline(std::chrono::system_clock::now() +
                               (may_be_slow ? kSlowGreeting : kRemoteGreeting));
  v1::DescribeRequest request;
  request.set_with_gpus(with_gpus);
  v1::Description description;
  Expect(stub_->Describe(call.context(), request, &description));
  if (description.oldest_protocol_version() > kProtocolVersion) {
    throw JobError("{} is version {}, too new for this tuner's {}; upgrade tiletune here", name_,
                   description.agent_version(), TILETUNE_VERSION);
  }
  if (description.protocol_version() < kOldestAgentProtocol) {
    throw JobError("{} is version {}, too old for this tuner's {}; upgrade the agent", name_,
                   description.agent_version(), TILETUNE_VERSION);
  }
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0; };
  if (!std::exchange(has_answered_, true) &&
      std::ranges::all_of(description.instance_id(), is_plain))
    instance_id_ = description.instance_id();
  return description;
}

void Connection::PutBlob(const std::string& hash, std::string_view bytes) {
  Call call(*link_, instance_id_);
  v1::PutBlobReply reply;
  const auto writer = stub_->PutBlob(call.context(), &reply);
  v1::BlobChunk chunk;
  chunk.set_hash(hash);
  chunk.set_total_bytes(bytes.size());
  for (size_t sent = 0; sent < bytes.size(); sent += kChunkBytes) {
    chunk.set_data(std::string(bytes.substr(sent, kChunkBytes)));
    if (!writer->Write(chunk)) break;
  }
  writer->WritesDone();
  Expect(writer->Finish());
}

v1::TurnReply Connection::AskTurn(const v1::TurnRequest& request) {
  Call call(*link_, instance_id_);
  call.context()->set_deadline(std::chrono::system_clock::now() + kSlowGreeting);
  v1::TurnReply reply;
  Expect(stub_->AskTurn(call.context(), request, &reply));
  return reply;
}

v1::RunReply Connection::Run(const v1::RunRequest& request, const Notify& on_wait) {
  Call call(*link_, instance_id_);
  const auto reader = stub_->Run(call.context(), request);
  v1::RunReply whole;
  for (v1::RunReply part; reader->Read(&part);) {
    if (part.has_hindrance() && on_wait) on_wait(part.hindrance());
    whole.mutable_missing_blobs()->MergeFrom(part.missing_blobs());
    whole.mutable_report_chunk()->append(part.report_chunk());
    *whole.mutable_conditions() = part.conditions();
  }
  Expect(reader->Finish());
  return whole;
}

// A stream that breaks is opened again, since the other calls may get through without noticing.
void Connection::HoldLease(const v1::Lease& lease, double every_seconds) {
  lease_holder_ = std::jthread([=, this](const std::stop_token& stop) {
    const std::chrono::duration<double> period(every_seconds);
    do {
      grpc::ClientContext context;
      AddressCall(context, *link_, instance_id_);
      const std::stop_callback give_up(stop, [&] { context.TryCancel(); });
      v1::HoldLeaseReply reply;
      const auto writer = stub_->HoldLease(&context, &reply);
      // gRPC reads a private socket only while a call waits. With none, it would miss the answers
      // to its pings, and give the agent up.
      std::jthread listener([&] { writer->WaitForInitialMetadata(); });
      while (writer->Write(lease) && Sleep(stop, period)) {
      }
      context.TryCancel();
      listener.join();
      writer->Finish().IgnoreError();
    } while (Sleep(stop, period));
  });
}

void Connection::Expect(const grpc::Status& status) const {
  ThrowIfInterrupted();
  const grpc::StatusCode code = status.error_code();
  const std::string& message = status.error_message();
  if (code == grpc::OK) return;
  // gRPC has the same code for a stream that was cut as the agent has for its own troubles.
  const bool is_agents_own =
      code == grpc::INTERNAL && message.find("RST_STREAM") == std::string::npos;
  if (code == grpc::INVALID_ARGUMENT || code == grpc::RESOURCE_EXHAUSTED || is_agents_own) {
    throw JobError("{} refused a request: {}", name_, message);
  }
  if (has_answered_) throw AgentLost("lost {}", name_);
  if (code == grpc::UNAUTHENTICATED)
    throw JobError("{} refused the token; copy its agent.json again", name_);
  if (code == grpc::UNIMPLEMENTED) {
    throw JobError("the server at {} is not a tiletune agent; check the port",
                   link_->endpoint.address);
  }
  if (message.find("certificate verify failed") != std::string::npos) {
    throw JobError("{} has another certificate; copy its agent.json again", name_);
  }
  throw AgentLost("{}", ExplainSilence(message));
}

std::string Connection::ExplainSilence(const std::string& message) const {
  if (const std::string known = link_->ExplainSilence(); !known.empty()) return name_ + " " + known;
  // The cause is the last part of a long message.
  const size_t colon = message.rfind(": ");
  const std::string cause = colon == std::string::npos ? message : message.substr(colon + 2);
  const Endpoint& endpoint = link_->endpoint;
  std::string_view mode = message.find("SSL") != std::string::npos ? ", without --insecure" : "";
  if (endpoint.certificate.empty() && !endpoint.address.empty()) mode = ", with --insecure";
  return fmt::format("cannot reach {} ({}); check that tiletune-agent runs there{}", name_, cause,
                     mode);
}

}  // namespace tiletune
