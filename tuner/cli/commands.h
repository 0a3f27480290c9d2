#pragma once

#include "tuner/cli/arguments.h"

namespace tiletune {

// The argument that makes the tuner a child of a compile pool.
inline constexpr const char* kCompileServerFlag = "--serve-compiles";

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
Command ModelCompileCommand();
Command ModelRunCommand();

}  // namespace tiletune
