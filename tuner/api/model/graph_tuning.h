// Tunes a model as a whole on its device, once its kernels have been tuned alone.
#pragma once

#include "tuner/api/context.h"
#include "tuner/api/options.h"
#include "tuner/model/backend/compile.h"

namespace tiletune::api {

struct GraphTuning {
  model::Answers answers;
  int64_t trials = 0;
  // Of a run with those answers, and with no tuning at all, timed in turns.
  double seconds = 0;
  double untuned_seconds = 0;
};

// Empty if the result is beyond a limit of the user's.
using CompileWith = std::function<std::optional<model::CompiledModel>(model::Decisions&)>;

// Goes on from the answers that are given. If the untuned model is no slower, the result's answers
// are those that give it. Empty if the model does not run on made-up inputs.
std::optional<GraphTuning> TuneGraph(const DeviceOptions& options,
                                     const model::ModelDevices& devices, const CompileWith& compile,
                                     const model::Answers& given, double seconds,
                                     const Context& context);

}  // namespace tiletune::api
