#include "tuner/fleet/install.h"

#include <cstdlib>
#include <map>

#include "common/hash.h"
#include "common/text.h"
#include "tuner/fleet/facts.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

fs::path AgentsFolder(const fs::path& tools) {
  const char* const chosen = std::getenv("TILETUNE_AGENTS");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  const bool is_build_tree = exists(tools / "../CMakeCache.txt");
  return (tools / (is_build_tree ? "../agents" : "../lib/tiletune/agents")).lexically_normal();
}

std::string TarballName(const std::string& arch) {
  return fmt::format("tiletune-agent-{}-{}", TILETUNE_VERSION, arch);
}

// As deploy/build-agent leaves them, or as their tarball unpacks.
fs::path ProgramsFor(const std::string& arch, const fs::path& tools) {
  const fs::path built = AgentsFolder(tools) / arch;
  return exists(built) ? built : AgentsFolder(tools) / TarballName(arch) / "bin";
}

std::string ArchOf(const std::string& machine, const RemoteShell& shell) {
  static const std::map<std::string, std::string> kArchs = {
      {"aarch64", "aarch64"}, {"arm64", "aarch64"}, {"arm64-v8a", "aarch64"},
      {"armv7l", "armv7"},    {"armv8l", "armv7"},  {"armeabi-v7a", "armv7"},
      {"x86_64", "x86_64"}};
  if (kArchs.contains(machine)) return kArchs.at(machine);
  throw JobError("{} is '{}'; agents run on Linux and Android, on aarch64, ARMv7 and x86-64",
                 shell.name(), machine);
}

}  // namespace

// The status is printed, since old phones do not pass it on.
std::string RemoteShell::Run(const std::string& script) {
  const std::string mark = "end-" + RandomId();
  const std::string reply =
      Converse(fmt::format("({}) </dev/null 2>&1; echo \" $? {}\"", script, mark), " " + mark);
  const size_t status = reply.rfind(' ');
  const std::string output(Trim(std::string_view(reply).substr(0, status)));
  if (!reply.ends_with(" 0"))
    throw JobError(
        "cannot set up the agent on {}: {}; check that its disk has room and can be written",
        name(), output);
  return output;
}

AgentBuild FindAgentBuild(const std::string& machine, bool for_android, const RemoteShell& shell,
                          const fs::path& tools) {
  AgentBuild build{.arch = ArchOf(machine, shell)};
  fs::path folder = ProgramsFor(build.arch, tools);
  const auto is_built = [&] {
    return exists(folder / "tiletune-agent") && exists(folder / "tiletune-worker");
  };
  if (!is_built() && !for_android && build.arch == kOwnArch) {
    folder = tools;
    build.is_borrowed = true;
  }
  if (!is_built()) {
    throw JobError(
        "{} needs an agent for {}, and '{}' has none; unpack {}.tar.gz there, or in a checkout "
        "run: deploy/build-agent {}",
        shell.name(), build.arch, AgentsFolder(tools).string(), TarballName(build.arch),
        build.arch);
  }
  build.files = {folder / "tiletune-agent", folder / "tiletune-worker"};

  if (for_android) folder = ProgramsFor("android-arm64", tools);
  build.has_gpu_worker =
      exists(folder / "tiletune-gpu-worker") && (!for_android || build.arch == "aarch64");
  if (build.has_gpu_worker) build.files.push_back(folder / "tiletune-gpu-worker");
  return build;
}

std::string InstallAgent(RemoteShell& shell, const AgentBuild& build, const std::string& home,
                         const Notify& notify) {
  std::string hashes;
  for (const fs::path& file : build.files) hashes += Hash(ReadFile(file));
  const std::string folder = fmt::format("{}/build-{}", home, Hash(hashes).substr(0, 16));
  const std::string quoted = ShellQuote(folder);

  // The programs are tried, since a power cut may have left them empty or short.
  std::string is_there = fmt::format(
      "{0}/tiletune-agent --version | grep -q tiletune && {0}/tiletune-worker --version | grep -q "
      "tiletune",
      quoted);
  if (build.has_gpu_worker) is_there += fmt::format(" && test -s {}/tiletune-gpu-worker", quoted);
  if (shell.Run(fmt::format("if {}; then touch {}; echo yes; fi", is_there, quoted)) != "yes") {
    notify(fmt::format("copying the agent for {} to {}", build.arch, shell.name()));
    // Files take their names only when whole, so an upload that is cut short is never run.
    const std::string draft = folder + "-" + RandomId();
    shell.Run(fmt::format("mkdir -p {} {}", quoted, ShellQuote(draft)));
    for (const fs::path& file : build.files) shell.Upload(file, draft / file.filename());
    shell.Run(fmt::format("chmod 700 {0}/* && mv {0}/* {1} && rmdir {0} && touch {1}",
                          ShellQuote(draft), quoted));
    // A build that was used in the last day may be another tuner's.
    shell.Run(fmt::format("find {} -name 'build-*' -prune -mmin +1440 -exec rm -r {{}} \\; ; true",
                          ShellQuote(home)));
  }
  return fmt::format("exec {}/tiletune-agent --lease-file {}", quoted, ShellQuote(home + "/lease"));
}

}  // namespace tiletune
