// The groups of options that are about models and packages.
#pragma once

#include "tuner/cli/arguments.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's.
class App;
}

namespace tiletune {

void AddModelOptions(CLI::App& app, Arguments& a);
void AddCompileOptions(CLI::App& app, Arguments& a);
void AddEditOptions(CLI::App& app, Arguments& a);
void AddRunOptions(CLI::App& app, Arguments& a);
void AddCheckOptions(CLI::App& app, Arguments& a);
void AddProfileOptions(CLI::App& app, Arguments& a);
void AddDescribeOptions(CLI::App& app, Arguments& a);

}  // namespace tiletune
