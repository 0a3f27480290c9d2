// How the trial rate grows with a fleet. The devices are simulated: each is a gRPC server with TLS
// that takes 100 ms over any job. The tuner's side is the real one, from strategy to log.

#include <grpcpp/grpcpp.h>

#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "agent/daemon/credentials.h"
#include "common/cores.h"
#include "common/hash.h"
#include "proto/agent.grpc.pb.h"
#include "proto/encoding.h"
#include "proto/wire.h"
#include "tuner/measure/compile_server.h"
#include "tuner/search/tune.h"

namespace tiletune {
namespace {

constexpr auto kTrialTime = std::chrono::milliseconds(100);
constexpr int kFleetSize = 16;
constexpr int kFleetTrials = 640;
constexpr int kLoneTrials = 40;
constexpr int kRounds = 5;

class SimulatedPhone final : public v1::Agent::Service {
 public:
  SimulatedPhone() {
    grpc::SslServerCredentialsOptions tls;
    tls.pem_key_cert_pairs.push_back({credentials_.private_key, credentials_.certificate});
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("127.0.0.1:0", grpc::SslServerCredentials(tls), &port_)
                  .RegisterService(this)
                  .BuildAndStart();
  }

  Member Join() const {
    const Endpoint endpoint{fmt::format("127.0.0.1:{}", port_), credentials_.certificate,
                            credentials_.token};
    const Route route{endpoint.address, endpoint.address, [endpoint] {
                        auto link = std::make_unique<Link>();
                        link->endpoint = endpoint;
                        return link;
                      }};
    return {route, Agent(route)};
  }

 private:
  grpc::Status Describe(grpc::ServerContext* /*context*/, const v1::DescribeRequest* /*request*/,
                        v1::Description* description) override {
    description->set_protocol_version(kProtocolVersion);
    description->set_arch("aarch64");
    description->add_allowed_cores(0);
    description->set_lease_seconds(10);
    return grpc::Status::OK;
  }

  grpc::Status AskTurn(grpc::ServerContext* /*context*/, const v1::TurnRequest* /*request*/,
                       v1::TurnReply* /*reply*/) override {
    return grpc::Status::OK;
  }

  grpc::Status HoldLease(grpc::ServerContext* /*context*/, grpc::ServerReader<v1::Lease>* renewals,
                         v1::HoldLeaseReply* /*reply*/) override {
    for (v1::Lease lease; renewals->Read(&lease);) {
    }
    return grpc::Status::OK;
  }

  grpc::Status Run(grpc::ServerContext* /*context*/, const v1::RunRequest* request,
                   grpc::ServerWriter<v1::RunReply>* replies) override {
    const auto end = std::chrono::steady_clock::now() + kTrialTime;
    const Job job = Decode<Job>(request->job()).value();
    Report report;
    for (const Program& program : job.programs) {
      const auto seconds =
          static_cast<double>(1000 + std::hash<std::string>()(HashOf(program)) % 1000) * 1e-6;
      report.samples.push_back({.seconds = std::vector(12, seconds)});
    }
    v1::RunReply reply;
    reply.set_report_chunk(Encode(report));
    std::this_thread::sleep_until(end);
    replies->Write(reply);
    return grpc::Status::OK;
  }

  const Credentials credentials_ = CreateCredentials();
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

// Passes configs on to the pool, unless it has kept their programs from an earlier search.
class Remembering final : public Compiler {
 public:
  explicit Remembering(Compiler& pool) : pool_(pool) {}

  size_t Lookahead() const override { return pool_.Lookahead(); }

  void Submit(const Problem& problem, const std::string& config, Deliver deliver) override {
    const std::scoped_lock lock(mutex_);
    if (programs.contains(config)) return deliver(programs.at(config));
    pool_.Submit(problem, config, [=, this](const OrFailure<Program>& program) {
      const std::scoped_lock own(mutex_);
      deliver(programs[config] = program);
    });
  }

  std::map<std::string, OrFailure<Program>> programs;

 private:
  Compiler& pool_;
  std::mutex mutex_;
};

// From the first proposal to the last trial before the finals. The same seed gives the same
// configs.
double TrialRate(const std::list<SimulatedPhone>& phones, const Task& task, Compiler& compiler,
                 int trials) {
  std::vector<Member> members;
  for (const SimulatedPhone& phone : phones) members.push_back(phone.Join());
  DevicePool pool(std::move(members), {.unit = {.device = task.device}});
  DeviceEvaluator evaluator(task, compiler, pool);
  const Space space = SearchSpace({task.workload, task.device.target});
  const std::filesystem::path folder = std::filesystem::temp_directory_path() / RandomId();
  CreateFolder(folder);
  Log log = Log::ForWriting(folder / "bench.db");

  double seconds = 0;
  const Stopwatch stopwatch;
  const auto report = [&](const Progress& progress) {
    if (!progress.in_finals) seconds = stopwatch.Seconds();
  };
  const SearchResult result =
      Tune({task, space, {.strategy = "random"}, {.trials = trials}, report}, evaluator, log);
  std::filesystem::remove_all(folder);
  Require(result.new_trials == trials && result.tally.failures.empty(), "the search fell short");
  return trials / seconds;
}

double CompileRate(Compiler& pool, const Task& task,
                   const std::map<std::string, OrFailure<Program>>& configs) {
  Mailbox<bool> done;
  const Stopwatch stopwatch;
  for (const auto& [config, program] : configs) {
    pool.Submit({task.workload, task.device.target}, config,
                [&](const auto& /*program*/) { done.Post(true); });
  }
  for (size_t count = 0; count < configs.size();) count += done.Take() ? 1 : 0;
  return static_cast<double>(configs.size()) / stopwatch.Seconds();
}

void Benchmark(const std::string& workload) {
  const std::list<SimulatedPhone> one(1);
  const std::list<SimulatedPhone> fleet(kFleetSize);
  const Task task{ParseWorkloads(workload).at(0),
                  SelectDevice(one.front().Join().agent->facts(), {})};
  CompilePool pool(
      {.command = {SiblingProgram("tiletune"), kCompileServerFlag}, .jobs = kFleetSize});
  fmt::print("{}, on a host of {} cores; trials or compiles a second\n", workload,
             AllowedCores().size());
  fmt::print(
      "compiled beforehand: one device, {0}, ratio | as it goes: compiler alone, {0}, ratio\n",
      kFleetSize);
  Remembering ahead(pool);
  TrialRate(fleet, task, ahead, kFleetTrials);
  for (int round = 0; round < kRounds; ++round) {
    const double lone = TrialRate(one, task, ahead, kLoneTrials);
    const double many = TrialRate(fleet, task, ahead, kFleetTrials);
    // The host's speed drifts, so the compiler is timed on both sides of the fleet.
    const double before = CompileRate(pool, task, ahead.programs);
    const double compiling = TrialRate(fleet, task, pool, kFleetTrials);
    const double compiles = (before + CompileRate(pool, task, ahead.programs)) / 2;
    fmt::print("{:6.1f} {:6.1f} {:6.2f} | {:6.1f} {:6.1f} {:6.2f}\n", lone, many, many / lone,
               compiles, compiling, compiling / compiles);
  }
}

}  // namespace
}  // namespace tiletune

int main(int argc, char** argv) {
  tiletune::Benchmark(argc > 1 ? argv[1] : "packed_dense:m=128,n=768,k=768");
}
