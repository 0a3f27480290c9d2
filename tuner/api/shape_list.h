// A CSV file of workloads, as a spreadsheet or a person may have saved it.
#pragma once

#include "tuner/api/workload_list.h"

namespace tiletune::api {

// Throws InputError, naming the row and the column. It never guesses at a cell.
std::vector<NamedWorkload> ReadShapeList(const std::string& path, const Notify& note);

}  // namespace tiletune::api
