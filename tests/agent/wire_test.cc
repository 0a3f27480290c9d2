// The protocol itself, from a client of the test's own.

#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/client_unary_call.h>

#include "proto/agent.grpc.pb.h"
#include "proto/wire.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"
#include "tuner/fleet/routes.h"
#include "tuner/measure/cases.h"

namespace tiletune {
namespace {

const std::string kWorkload = "dense:m=4,n=4,k=4";

// With no certificate, in plain text.
std::shared_ptr<grpc::Channel> Dial(const std::string& address, const std::string& certificate) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetSslTargetNameOverride(kCertificateName);
  return grpc::CreateCustomChannel(address,
                                   certificate.empty() ? grpc::InsecureChannelCredentials()
                                                       : grpc::SslCredentials({certificate}),
                                   arguments);
}

Endpoint EndpointOf(const ListeningAgent& agent) {
  return ResolveEndpoint(agent.pairing_file, "", false);
}

// The statuses of every call that the service has.
std::set<grpc::StatusCode> CallEach(const Endpoint& endpoint) {
  const auto stub = v1::Agent::NewStub(Dial(endpoint.address, endpoint.certificate));
  std::array<grpc::ClientContext, 5> contexts;
  REQUIRE(v1::Lease::descriptor()->file()->service(0)->method_count() == std::ssize(contexts));
  for (grpc::ClientContext& context : contexts) {
    if (!endpoint.token.empty()) context.AddMetadata(kTokenKey, kTokenPrefix + endpoint.token);
  }
  const auto finish = [](const auto& writer) {
    writer->WritesDone();
    return writer->Finish().error_code();
  };
  v1::Description description;
  v1::PutBlobReply put;
  v1::TurnReply turn;
  v1::HoldLeaseReply held;
  return {stub->Describe(contexts.data(), {}, &description).error_code(),
          finish(stub->PutBlob(&contexts[1], &put)),
          stub->Run(&contexts[2], {})->Finish().error_code(),
          stub->AskTurn(&contexts[3], {}, &turn).error_code(),
          finish(stub->HoldLease(&contexts[4], &held))};
}

TEST_CASE("every call refuses a wrong token, a wrong certificate and a plain-text client") {
  const Sandbox sandbox;
  const ListeningAgent agent("state");
  const ListeningAgent other("other");
  const auto [address, certificate, token] = EndpointOf(agent);
  CHECK(CallEach({address, certificate, token}) == std::set{grpc::OK, grpc::INVALID_ARGUMENT});
  for (const std::string& wrong :
       Words{"", token.substr(1), token + "0", EndpointOf(other).token}) {
    CHECK(CallEach({address, certificate, wrong}) == std::set{grpc::UNAUTHENTICATED});
  }
  CHECK(CallEach({address, EndpointOf(other).certificate, token}) == std::set{grpc::UNAVAILABLE});
  CHECK(CallEach({address, "", token}) == std::set{grpc::UNAVAILABLE});
}

TEST_CASE("the health service answers without a token") {
  const Sandbox sandbox;
  const ListeningAgent agent("state");
  const std::shared_ptr<grpc::Channel> channel = Dial(agent.address, EndpointOf(agent).certificate);

  // A health reply's status is its field 1, like a description's protocol version, and 1 is
  // SERVING.
  grpc::ClientContext health;
  v1::Description reply;
  const grpc::internal::RpcMethod check("/grpc.health.v1.Health/Check",
                                        grpc::internal::RpcMethod::NORMAL_RPC);
  CHECK(grpc::internal::BlockingUnaryCall(channel.get(), check, &health, v1::DescribeRequest(),
                                          &reply)
            .ok());
  CHECK(reply.protocol_version() == 1);
}

TEST_CASE("a version mismatch says which side to upgrade") {
  struct OtherVersion : v1::Agent::Service {
    grpc::Status Describe(grpc::ServerContext* /*context*/, const v1::DescribeRequest* /*request*/,
                          v1::Description* description) override {
      description->set_protocol_version(version);
      description->set_oldest_protocol_version(version);
      return grpc::Status::OK;
    }
    uint32_t version = 0;
  } service;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  const Route route = FindRoutes(fmt::format("127.0.0.1:{}", port), {.insecure = true}).at(0);
  service.version = kProtocolVersion + 1;
  CHECK_THROWS_WITH(Agent(route), Says("upgrade tiletune here"));
  service.version = kOldestAgentProtocol - 1;
  CHECK_THROWS_WITH(Agent(route), Says("upgrade the agent"));
}

TEST_CASE("the agent verifies every index, size and hash that it is given") {
  Rig rig;
  Blobs blobs;
  Job sound;
  sound.programs = {rig.Build(kWorkload)};
  sound.cases = {TestCases(*ParseOne(kWorkload), {}, blobs).front()};
  sound.checks = {{}};
  sound.cores = rig.device.cores;
  sound.call_limit_seconds = 30;

  Blobs forged = blobs;
  forged.at(sound.cases[0].expectations[0].values_blob)[0] ^= 1;
  CHECK_THROWS_WITH(rig.agent.Run(sound, forged), Says("does not match its hash"));

  const std::vector<std::function<void(Job&)>> malformations = {
      [](Job& job) { job.programs[0].steps[0].kernel = 9; },
      [](Job& job) { job.programs[0].steps[0].bindings[0] = {9, 0}; },
      [](Job& job) { job.programs[0].steps[0].bindings[0] = {0, 64}; },
      [](Job& job) { job.programs[0].steps[0].slots = 0; },
      [](Job& job) { job.programs[0].buffers[0].bytes = UINT64_MAX; },
      [](Job& job) { job.programs[0].buffers[0].alignment = 0; },
      [](Job& job) { job.checks[0].program = 1; },
      [](Job& job) { job.checks[0].case_index = 1; },
      [](Job& job) { job.cores = {-1}; },
      [](Job& job) { job.call_limit_seconds = NAN; }};
  for (const auto& malform : malformations) {
    Job job = sound;
    malform(job);
    CHECK_THROWS_WITH(rig.agent.Run(job, blobs), Says("malformed"));
  }

  const std::vector<std::function<void(Job&)>> impossibilities = {
      [](Job& job) { job.programs[0].arch = "riscv64"; },
      [](Job& job) { job.programs[0].buffers[2].bytes = 4096; },
      [](Job& job) { job.programs[0].buffers[2].bytes = uint64_t{1} << 45; },
      [](Job& job) { job.cases[0].sources.clear(); }};
  for (const auto& spoil : impossibilities) {
    Job job = sound;
    spoil(job);
    const Report report = rig.agent.Run(job, blobs);
    REQUIRE(report.failure);
    CHECK(ToFailure(*report.failure).fault == Fault::kDeviceError);
  }
  CHECK_FALSE(rig.agent.Run(sound, blobs).failure);
}

TEST_CASE("blobs beyond one message go in chunks, and are sent again after eviction", "[slow]") {
  const Sandbox sandbox;
  const ListeningAgent listening("state", {"--cache-mb", "138"});
  Agent agent(FindRoutes(listening.pairing_file, {}).at(0));
  const Rig rig;
  // The cache cannot keep the references of both workloads, and each output exceeds the largest
  // message.
  for (const char* workload :
       {"dense:m=3000,n=3000,k=1", "dense:m=3000,n=3000,k=2", "dense:m=3000,n=3000,k=1"}) {
    const BenchResult result =
        TestBench(agent, rig.TaskFor(workload)).RunOn(rig.Build(workload), {});
    CHECK_FALSE(result.failure);
    CHECK(result.outputs.at("out").bytes.size() == 36'000'000);
  }
}

}  // namespace
}  // namespace tiletune
