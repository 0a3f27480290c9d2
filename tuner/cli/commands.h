#pragma once

#include <filesystem>

#include "tuner/cli/arguments.h"

namespace tiletune {

// The argument that makes the tuner a child of a compile pool.
inline constexpr const char* kCompileServerFlag = "--serve-compiles";

inline std::vector<std::string> CompileServerCommand() {
  return {std::filesystem::read_symlink("/proc/self/exe"), kCompileServerFlag};
}

Command DevicesCommand();
Command SpaceCommand();
Command TuneCommand();
Command RunCommand();
Command ShowCommand();
Command BestCommand();
Command ExportCommand();
Command ReportCommand();
std::vector<Command> DbCommands();
Command ModelStatsCommand();
Command ModelConvertCommand();
Command ModelEditCommand();
Command ModelCompileCommand();
Command ModelLinkCommand();
Command ModelInfoCommand();
Command ModelDescribeCommand();
Command ModelRunCommand();
Command ModelPerfCommand();

}  // namespace tiletune
