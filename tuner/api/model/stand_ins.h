// Made-up inputs that exercise a model: every row of an embedding, a mask with some padding, and
// numbers of both signs.
#pragma once

#include "proto/model_package.h"
#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// Each is likelier than the one before to be within what a model is defined for.
enum class Integers : uint8_t { kAny, kBits, kOnes };

struct Variety {
  Integers integers = Integers::kAny;
  bool has_negatives = true;
  // The elements after which an input repeats itself.
  size_t period = SIZE_MAX;
};

// By name, in the graph, for the model's inputs and in their shapes.
Tensors MakeStandIns(const Graph& graph, const fb::ModelT& model, Variety variety);

}  // namespace tiletune::model
