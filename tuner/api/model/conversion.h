// What a user is told of a model that is converted to narrower types.
#pragma once

#include "tuner/api/model/compile.h"

namespace tiletune::api {

// Where the device lacks a type's instructions, and where an option has changed nothing.
void WarnOfConversion(const model::Conversion& conversion, std::span<const CompiledLayer> layers,
                      const Context& context);

// The output that the conversion moves the most, on made-up inputs. Both models are evaluated here,
// so it needs no device. Empty, with a warning, if the model refuses them.
std::optional<Movement> MeasureConversion(const model::OnnxGraph& onnx, const PackagedModel& build,
                                          const Context& context);

}  // namespace tiletune::api
