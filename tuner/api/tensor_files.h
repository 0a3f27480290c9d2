// The tensors that --input and --output name. These throw InputError.
#pragma once

#include "proto/model_package.h"
#include "tuner/api/context.h"

namespace tiletune::api {

// By tensor, from NAME=FILE. A name is the model's own text, and may hold '=' too. With one tensor
// it may be left out.
std::map<std::string, std::string> ParseFiles(std::span<const std::string> arguments,
                                              const std::vector<std::string>& names,
                                              std::string_view option);
std::map<std::string, std::string> ParseFiles(std::span<const std::string> arguments,
                                              const std::vector<fb::PortT>& ports,
                                              std::string_view option);

// Those of --input, and those whose description ends as "such as [1, 2].".
Tensors ReadInputs(std::span<const std::string> arguments, const fb::ModelT& model,
                   bool saves_outputs, const Context& context);

// The same from files that have one more leading axis, as a set of inputs for each of its entries.
std::vector<Tensors> ReadSteps(std::span<const std::string> arguments, const fb::ModelT& model,
                               const Context& context);

// With a leading axis for the steps.
Tensors StackSteps(std::span<const Tensors> steps, const fb::ModelT& model);

// With made-up values for the rest, which will do for timing a model of which nothing is known.
Tensors WithStandIns(Tensors inputs, const fb::ModelT& model);

}  // namespace tiletune::api
