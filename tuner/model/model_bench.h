// Runs a packaged model on an agent, which takes it for a program like any other.
#pragma once

#include "proto/model_package.h"
#include "tuner/fleet/agent.h"

namespace tiletune::model {

class ModelBench {
 public:
  // There is a tensor for each of the model's inputs. Throws InputError or JobError if the device
  // cannot run it. The agent and the package must outlive this.
  ModelBench(Agent& agent, const Device& device, const PackagedModel& package,
             const Tensors& inputs);

  // One call, with a guard page after each buffer. An index out of range throws InputError.
  OrFailure<Tensors> Run();

  // The seconds that a call takes, a value a round. Each must give these outputs again.
  OrFailure<std::vector<double>> Time(const Tensors& outputs, double seconds);

  // What the step writes, when only those up to it are run.
  OrFailure<std::string> RunUpTo(size_t step);

 private:
  Job NewJob() const;
  OrFailure<Report> Submit(const Job& job);
  std::string AddBlob(std::string_view bytes);

  Agent& agent_;
  const PackagedModel& package_;
  const std::vector<int> cores_;
  Blobs blobs_;
  std::vector<fb::SourceT> sources_;
};

}  // namespace tiletune::model
