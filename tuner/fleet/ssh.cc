#include "tuner/fleet/ssh.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <regex>

#include "common/text.h"
#include "common/tool.h"
#include "proto/wire.h"
#include "tuner/fleet/install.h"

namespace tiletune {
namespace {

// Time enough to type a password, or for a slow link to take in what has been sent.
constexpr double kPatientSeconds = 180;
constexpr double kAnswerSeconds = 30;

// ssh puts the user and the host into a shell's command for ProxyCommand and Match, so they are
// kept to characters that no shell acts on.
std::vector<std::string> DestinationWords(const std::string& destination) {
  static const std::regex kForm(
      R"((?:(\w[\w.@+-]*)@)?(?:(\w[\w.+-]*)|\[([\da-fA-F:.]+(?:%\w+)?)\])(?::(\d{1,5}))?)");
  std::smatch parts;
  if (destination.size() > 500 || !std::regex_match(destination, parts, kForm)) {
    throw InputError(
        "cannot use ssh://{}; write ssh://[USER@]HOST[:PORT], or give it a name in ~/.ssh/config",
        destination);
  }
  std::vector<std::string> words;
  if (parts[1].matched) words.insert(words.end(), {"-l", parts[1]});
  if (parts[4].matched) words.insert(words.end(), {"-p", parts[4]});
  words.insert(words.end(), {"--", parts[parts[2].matched ? 2 : 3]});
  return words;
}

class SshLink final : public Link, public RemoteShell {
 public:
  SshLink(std::vector<std::string> command, std::string name)
      : name_(std::move(name)), ssh_(std::move(command)) {}

  const std::string& name() const override { return name_; }

  // Whatever the login's own scripts print is passed over.
  void AwaitLogin() { Converse("umask 077; echo tiletune-is-in", "tiletune-is-in"); }

  // The shell reads ahead, so the bytes are sent only once it has begun the command. Should that
  // fail, it exits rather than take the rest for more commands.
  void Upload(const std::filesystem::path& file, const std::string& remote_path) override {
    const std::string bytes = ReadFile(file);
    Converse(fmt::format("{{ echo send; head -c {} >{} || exit; echo stored; }}", bytes.size(),
                         ShellQuote(remote_path)),
             "send");
    if (!ssh_.Say(bytes) || !ssh_.ReadUpTo("stored", kPatientSeconds)) {
      throw AgentLost("cannot copy the agent to {}: {}; check the link, and that its disk has room",
                      name_, ssh_.Finish(1).complaint);
    }
  }

  void BecomeAgent(const std::string& start, const AgentBuild& build) {
    if (!ssh_.Say(start + " --on-stdio\n") || !ssh_.ReadUpTo(kReadyMark, kAnswerSeconds)) {
      throw AgentLost(
          "the agent did not start on {} ({}){}", name_, ssh_.Finish(1).complaint,
          build.is_borrowed
              ? "; for one that needs no libraries, run: deploy/build-agent " + build.arch
              : "");
    }
    socket = ssh_.ReleaseSocket();
  }

 private:
  std::string Converse(const std::string& line, const std::string& mark) override {
    ssh_.Say(line + "\n");
    if (std::optional<std::string> reply = ssh_.ReadUpTo(mark, kPatientSeconds)) return *reply;
    throw AgentLost("cannot reach {} ({}); check that ssh itself logs in there", name_,
                    ssh_.Finish(1).complaint);
  }

  std::string name_;
  Tool ssh_;
};

std::unique_ptr<Link> Open(const std::vector<std::string>& command, const std::string& name,
                           bool may_prompt, const RouteOptions& options) {
  // Two prompts at once would each get half of a password.
  static std::mutex terminal;
  std::unique_lock turn(terminal, std::defer_lock);
  if (may_prompt && isatty(STDIN_FILENO) != 0) turn.lock();
  auto link = std::make_unique<SshLink>(command, name);
  link->AwaitLogin();
  turn = {};

  std::string machine = link->Run("uname -m");
  if (const std::string system = link->Run("uname -s"); system != "Linux") machine = system;
  // Raspberry Pi OS runs 32-bit programs on a 64-bit kernel.
  if (machine == "aarch64" && link->Run("getconf LONG_BIT || true") == "32") machine = "armv7l";
  const AgentBuild build = FindAgentBuild(machine, false, *link, options.tools);
  const std::string home = link->Run(R"(printf %s "${XDG_CACHE_HOME:-$HOME/.cache}/tiletune")");
  link->BecomeAgent(InstallAgent(*link, build, home, options.notify), build);
  return link;
}

}  // namespace

Route SshRoute(std::string destination, const RouteOptions& options) {
  if (destination.ends_with('/')) destination.pop_back();
  const std::vector<std::string> words = DestinationWords(destination);
  const std::optional<std::string> ssh = FindProgram("ssh");
  if (!ssh) throw JobError("ssh is not on the PATH; install it (apt install openssh-client)");
  const std::string name = "ssh://" + destination;
  const auto is_first = std::make_shared<std::atomic<bool>>(true);
  return {name, "the agent on " + name, [=] {
            std::vector<std::string> command = {*ssh, "-T", "-oClearAllForwardings=yes",
                                                "-oRemoteCommand=none", "-oConnectTimeout=15"};
            // Later tries are made in the background, where nobody would see a prompt.
            const bool may_prompt = is_first->exchange(false);
            if (!may_prompt) command.emplace_back("-oBatchMode=yes");
            command.insert(command.end(), words.begin(), words.end());
            command.emplace_back("sh");  // Whichever shell the user has.
            return Open(command, name, may_prompt, options);
          }};
}

}  // namespace tiletune
