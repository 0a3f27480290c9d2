// A CSV file of workloads, as a spreadsheet or a person may have saved it.
#pragma once

#include "tuner/cli/workload_list.h"

namespace tiletune {

// Throws InputError, naming the row and the column. It never guesses at a cell.
std::vector<NamedWorkload> ReadShapeList(const std::string& path);

}  // namespace tiletune
