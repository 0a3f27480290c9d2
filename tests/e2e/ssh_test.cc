// The ssh route, against a real sshd on loopback.

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "common/files.h"
#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

// The board's cache, in a folder whose name would trip up a careless script.
constexpr const char* kCache = "Bo's cache;$(touch x)";

int FreePort() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  REQUIRE(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
  getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

// It is "board" to the ssh that comes first on the PATH.
struct Board {
  explicit Board(const std::string& before_each_login = "true") {
    for (const char* key : {"host", "user"})
      Succeed({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key});
    WriteFile(
        "login.sh",
        fmt::format(
            "cd {}; echo Welcome; export XDG_CACHE_HOME={}; {}; eval \"$SSH_ORIGINAL_COMMAND\"",
            here, ShellQuote(here + "/" + kCache), before_each_login));
    WriteFile(
        "sshd_config",
        fmt::format("ListenAddress 127.0.0.1:{1}\nHostKey {0}/host\nPidFile none\nStrictModes no\n"
                    "AuthorizedKeysFile {0}/user.pub\nPasswordAuthentication "
                    "no\nKbdInteractiveAuthentication no\nUsePAM yes\n"
                    "DisableForwarding yes\nForceCommand sh {0}/login.sh\n",
                    here, port));
    WriteFile("known_hosts", fmt::format("[127.0.0.1]:{} {}", port, ReadFile("host.pub")));
    WriteFile(
        "ssh_config",
        fmt::format("Host board\nHostName 127.0.0.1\nPort {1}\nHost *\nIdentityFile {0}/user\n"
                    "IdentityAgent none\nUserKnownHostsFile {0}/known_hosts\nBatchMode yes\n",
                    here, port));
    CreateFolder("bin");
    WriteFile("bin/ssh",
              fmt::format("#!/bin/sh\nexec /usr/bin/ssh -F {}/ssh_config \"$@\"\n", here), 0755);
    if (geteuid() == 0) CreateFolder("/run/sshd");
    sshd.emplace(Words{"/usr/sbin/sshd", "-D", "-e", "-f", here + "/sshd_config"});
    sshd->WaitUntilItSays("Server listening");
  }

  std::vector<pid_t> Agents() const {
    std::vector<pid_t> agents = sandbox.Processes();
    std::erase_if(agents, [](pid_t pid) {
      return !TryReadFile(fmt::format("/proc/{}/comm", pid)).value_or("").starts_with("tiletune-");
    });
    return agents;
  }

  const Sandbox sandbox;
  const std::string here = fs::current_path();
  const int port = FreePort();
  const Variable path{"PATH", here + "/bin:/usr/bin:/bin"};
  std::optional<Process> sshd;
};

TEST_CASE("ssh:// copies the agent once, tunes in one login, and leaves no process", "[slow]") {
  const Board board;
  const std::string tune = "tune dense:m=9,n=9,k=9 --json --agent ";
  const Finished first = Tiletune(tune + "ssh://board --trials 3");
  CHECK_THAT(first.err, Says("copying the agent"));
  CHECK(first.Json()["results"][0]["unit"] == "ssh://board");
  const std::string log = board.sshd->Errors();
  CHECK(log.find("Accepted") == log.rfind("Accepted"));

  const Finished second = Tiletune(tune + fmt::format("ssh://127.0.0.1:{} --trials 5", board.port));
  CHECK_THAT(second.err, !Says("copying the agent"));
  CHECK(Sql("SELECT outcome AS x FROM trials") == Words(5, "ok"));
  CHECK(ListFolder(fs::path(kCache) / "tiletune").size() == 2);
  CHECK_FALSE(fs::exists("x"));
  WaitUntil([&] { return board.Agents().empty(); });

  // As a power cut may leave it. A program's file stays busy for a moment after its process ends.
  const fs::path worker = ListFolder(fs::path(kCache) / "tiletune").front() / "tiletune-worker";
  WaitUntil([&] { return truncate(worker.c_str(), 1000) == 0; });
  const Finished repaired = Tiletune(tune + "ssh://board --trials 6");
  CHECK_THAT(repaired.err, Says("copying the agent"));
  CHECK(repaired.status == 0);
  WaitUntil([&] { return board.Agents().empty(); });
}

TEST_CASE(
    "a board's agent is started again if it dies or hangs, and ends with a tuner that is killed",
    "[slow]") {
  const Board board;
  Process tuner(TiletuneCommand("tune dense:m=64,n=64,k=64 --agent ssh://board --trials 100000"));
  WaitUntil([] { return LoggedTrials() > 0; });
  const std::vector<pid_t> first = board.Agents();
  const int signal = GENERATE(SIGKILL, SIGSTOP);
  for (const pid_t process : first) kill(process, signal);
  tuner.WaitUntilItSays("is back");
  WaitUntil([before = LoggedTrials()] { return LoggedTrials() > before; });
  for (const pid_t process : first) kill(process, SIGCONT);
  CHECK(Sql("SELECT DISTINCT outcome AS x FROM trials") == Words{"ok"});
  tuner.Signal(SIGKILL);
  WaitUntil([&] { return board.Agents().empty(); });
}

TEST_CASE("a board whose disk is full says so, and keeps no part of the agent under its own name") {
  const Board board("ulimit -f 64; trap '' XFSZ");
  const Finished refused = Tiletune("devices --agent ssh://board");
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Says("cannot copy the agent to ssh://board") && Says("too large"));
  WriteFile("login.sh", "ulimit() { :; }; " + ReadFile("login.sh"));
  CHECK(Tiletune("devices --agent ssh://board").status == 0);
}

TEST_CASE("a refused login quotes ssh, and a destination that is not one never reaches it") {
  const Board board;
  CHECK_THAT(Tiletune("devices --agent ssh://no-such-user@board").err, Says("Permission denied"));
  for (const char* destination : {"", "-oProxyCommand=touch y", "a b", "board;touch y",
                                  "$(touch y)@board", "board:port", "board/path"}) {
    const Finished refused = Tiletune("devices", {"--agent", fmt::format("ssh://{}", destination)});
    CHECK(refused.status == 2);
    CHECK_THAT(refused.err, Says("write ssh://[USER@]HOST[:PORT]"));
  }
  CHECK_FALSE(fs::exists("y"));
}

}  // namespace
}  // namespace tiletune
