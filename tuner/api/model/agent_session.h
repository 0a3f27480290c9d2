// A package that an agent holds open, and runs on the caller's own tensors.
#pragma once

#include "tuner/api/model/model_stream.h"
#include "tuner/api/model/package_file.h"
#include "tuner/api/model/package_runner.h"
#include "tuner/api/model/run.h"

namespace tiletune::api {

// InputError leaves the state as it was. After JobError the session is of no use.
class AgentSession {
 public:
  // The context must outlive this.
  AgentSession(const PackageOptions& options, const Context& context);

  const PackagedModel& build() const { return runner_.build(); }
  const model::ModelDevices& devices() const { return runner_.devices(); }

  // There is a tensor of the right type for each input.
  Tensors Run(const Tensors& inputs);
  // To this length. 0 resets it.
  void CutState(int64_t length);

 private:
  const Context& context_;
  const PackageFile file_;
  PackageRunner runner_;
  model::ModelBench& bench_;
  std::optional<model::ModelStream> stream_;
};

}  // namespace tiletune::api
