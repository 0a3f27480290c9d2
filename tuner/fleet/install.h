// Putting an agent on another machine, through its shell.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tuner/fleet/link.h"

namespace tiletune {

// These throw AgentLost if the machine cannot be reached, and JobError if it refuses.
class RemoteShell {
 public:
  virtual ~RemoteShell() = default;

  // Returns the script's output, trimmed.
  std::string Run(const std::string& script);
  virtual void Upload(const std::filesystem::path& file, const std::string& remote_path) = 0;

  // Such as "ssh://pi@board".
  virtual const std::string& name() const = 0;

 protected:
  // Returns all that the line prints before `mark`, which is the last that it prints.
  virtual std::string Converse(const std::string& line, const std::string& mark) = 0;
};

struct AgentBuild {
  std::string arch;
  // The daemon comes first.
  std::vector<std::filesystem::path> files;
  bool has_gpu_worker = false;
  // The tuner's own programs, which need its libraries on the other machine too.
  bool is_borrowed = false;
};

// What deploy/build-agent made for a machine that gives this as its architecture or ABI.
// Throws JobError, with the command that would make it.
AgentBuild FindAgentBuild(const std::string& machine, bool for_android, const RemoteShell& shell,
                          const std::filesystem::path& tools);

// Uploads the build to a folder within `home`, unless it is there. Returns the command that
// becomes its agent, to which options may be added.
std::string InstallAgent(RemoteShell& shell, const AgentBuild& build, const std::string& home,
                         const Notify& notify);

}  // namespace tiletune
