#include "agent/daemon/serve.h"

#include <fcntl.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_posix.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "agent/daemon/credentials.h"
#include "common/channel.h"
#include "common/cores.h"
#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "proto/wire.h"

namespace tiletune {
namespace {

constexpr const char* kPairingFile = "agent.json";

std::string HostOf(const std::string& address) {
  const size_t colon = address.rfind(':');
  const int64_t port = ParseInteger(address.substr(colon + 1)).value_or(-1);
  if (colon == std::string::npos || colon == 0 || port < 0 || port > 65535) {
    throw InputError("--listen needs HOST:PORT, such as 127.0.0.1:7070 or 0.0.0.0:7070");
  }
  return address.substr(0, colon);
}

// A wildcard is no address for another machine to dial.
std::string ReachableHost(const std::string& host) {
  return host == "0.0.0.0" || host == "[::]" ? HostName() : host;
}

struct Server {
  // With no address it has no port, and with no token no TLS.
  Server(ServiceOptions options, const std::string& address, const Credentials& credentials) {
    gpr_set_log_function([](gpr_log_func_args* log) { spdlog::debug("gRPC: {}", log->message); });
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    options.token = credentials.token;
    service = MakeAgentService(std::move(options));
    grpc::ServerBuilder builder;
    builder.RegisterService(service.get());
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kKeepaliveMs / 2);
    if (!address.empty()) {
      grpc::SslServerCredentialsOptions tls;
      tls.pem_key_cert_pairs.push_back({credentials.private_key, credentials.certificate});
      builder.AddListeningPort(address,
                               credentials.token.empty() ? grpc::InsecureServerCredentials()
                                                         : grpc::SslServerCredentials(tls),
                               &port);
      builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 4 * kKeepaliveMs);
      builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    }
    server = builder.BuildAndStart();
    if (!server || (!address.empty() && port == 0)) {
      throw JobError("cannot listen on {}; the port may be taken, or the host not this machine's",
                     address);
    }
  }

  void Adopt(int socket) const {
    fcntl(socket, F_SETFL, O_NONBLOCK);
    grpc::AddInsecureChannelFromFd(server.get(), socket);
  }

  std::unique_ptr<grpc::Service> service;
  std::unique_ptr<grpc::Server> server;
  int port = 0;
};

nlohmann::json Pairing(const std::string& host, int port, const Credentials& credentials) {
  return {{"address", fmt::format("{}:{}", host, port)},
          {"certificate", credentials.certificate},
          {"token", credentials.token}};
}

// A second agent would replace the first one's pairing file. The lock lasts as long as the result.
Descriptor TakeStateFolder(const std::filesystem::path& state) {
  CreateFolder(state);
  Descriptor folder(open(state.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw InputError(
        "another agent is using the state folder '{}'; stop it, or give this one a folder of its "
        "own",
        state.string());
  }
  const std::string old = TryReadFile(state / kPairingFile).value_or("");
  const auto pairing = nlohmann::json::parse(old, nullptr, /*allow_exceptions=*/false);
  const bool is_ours =
      pairing.contains("certificate") &&
      (pairing["certificate"] == "" ||
       pairing["certificate"] == TryReadFile(state / "certificate.pem").value_or(""));
  if (old.empty() || is_ours) return folder;
  throw InputError(
      "'{}' is not this agent's, and would be overwritten; move it away, or give --state another "
      "folder",
      (state / kPairingFile).string());
}

[[noreturn]] void CopyThenExit(int from, int to) {
  std::array<char, 1 << 16> chunk;
  ssize_t count = 0;
  while ((count = read(from, chunk.data(), chunk.size())) > 0 &&
         WriteAll(to, {chunk.data(), static_cast<size_t>(count)})) {
  }
  _exit(0);
}

}  // namespace

void ServeNetwork(ServiceOptions options, const std::string& address, const std::string& state,
                  bool insecure) {
  const std::string host = HostOf(address);
  if (state.empty() && !insecure) {
    throw InputError("--state DIR is needed, to keep the agent's key and its pairing file");
  }
  const Descriptor folder = state.empty() ? Descriptor() : TakeStateFolder(state);

  // Blocked before any thread starts, so that only the sigwait below sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  const Credentials credentials = insecure ? Credentials() : LoadOrCreateCredentials(state);
  const Server running(std::move(options), address, credentials);
  spdlog::info("listening on {}:{}{}", host, running.port, insecure ? ", unprotected" : "");
  if (!state.empty()) {
    const std::filesystem::path file = std::filesystem::path(state) / kPairingFile;
    WriteFile(file, Pairing(ReachableHost(host), running.port, credentials).dump(2) + "\n", 0600);
    spdlog::info("to pair, copy {} to the workstation and name it with --agent", file.string());
  }
  int signal = 0;
  sigwait(&stop_signals, &signal);
  running.server->Shutdown(std::chrono::system_clock::now());
}

void ServeParent(const ServiceOptions& options) {
  const int socket = Channel::ToParent().Release();
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  const Server running(options, "", {});
  running.Adopt(socket);
  while (true) pause();  // The channel's watcher ends the process.
}

// gRPC needs a socket, and sshd may give pipes.
void ServeStdio(const ServiceOptions& options) {
  auto [served, relayed] = SocketPair();
  const Server running(options, "", {});
  WriteAll(STDOUT_FILENO, fmt::format("{}\n", kReadyMark));
  running.Adopt(served.Release());
  std::thread(CopyThenExit, relayed.get(), STDOUT_FILENO).detach();
  CopyThenExit(STDIN_FILENO, relayed.get());
}

void ServeLoopback(ServiceOptions options) {
  const Credentials credentials = CreateCredentials();
  const Server running(std::move(options), "127.0.0.1:0", credentials);
  WriteAll(STDOUT_FILENO, fmt::format("{}\n{}\n", kReadyMark,
                                      Pairing("127.0.0.1", running.port, credentials).dump()));
  ReadToEnd(STDIN_FILENO);
  _exit(0);
}

}  // namespace tiletune
