#pragma once

#include "tuner/cli/parser.h"

namespace tiletune::cli {

// Every command and option as Markdown: the manual's page of commands.
std::string WriteReference(std::span<const Command> commands);

}  // namespace tiletune::cli
