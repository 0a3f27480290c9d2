// A log as text: one JSON object a line, each a row under its noun.
#pragma once

#include "common/files.h"
#include "tuner/log/database.h"

namespace tiletune {

// The first line has the lines' own format under this key. It need not rise with the log's.
inline constexpr const char* kFormatKey = "tiletune_log";
inline constexpr int kLinesFormat = 5;

// A task's lines stand together, oldest first, so that new work is an insertion in one place.
// Returns the number of lines.
int64_t ExportLines(const Database& log, const Sink& write);

}  // namespace tiletune
