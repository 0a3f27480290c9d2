// Where a model meets its caller and its own next run: inputs, outputs, state and symbols.
#pragma once

#include "tuner/model/backend/placement.h"
#include "tuner/model/backend/program_writer.h"

namespace tiletune::model {

struct ModelEdges {
  // For each of the graph's, which include the state's.
  std::vector<Place> input_places;
  std::vector<Place> output_places;

  std::vector<fb::PortT> inputs;
  std::vector<fb::PortT> outputs;
  std::vector<fb::StateT> states;
  std::vector<fb::SymbolT> symbols;
};

ModelEdges AddEdges(const Graph& graph, const Placement& placement, ProgramWriter& writer);

}  // namespace tiletune::model
