// Runs a packaged model on an agent, which takes it for a program like any other.
#pragma once

#include "tuner/log/records.h"
#include "tuner/model/backend/devices.h"

namespace tiletune::model {

class ModelBench {
 public:
  // There is a tensor for each of the model's inputs. Throws InputError or JobError if the agent
  // cannot take it. The agent and the package must outlive this.
  ModelBench(Agent& agent, ModelDevices devices, const PackagedModel& package,
             const Tensors& inputs);

  // For these inputs, and after Run as it ran.
  const PackagedModel& build() const { return sized_; }

  // One call, with a guard page after each buffer. An index out of range throws InputError.
  OrFailure<Tensors> Run();

  // Of whole calls, and of each step within one. The calls must give what Run did.
  OrFailure<fb::SamplesT> Time(double seconds);
  OrFailure<std::vector<fb::SamplesT>> TimeSteps(double seconds);

  // What probes reach on one of the devices. The bandwidths are only read for floats.
  Limits ReadLimits(bool of_gpu, const DType& dtype);

  // What each of these steps writes, in a run that ends with the last. They are in order.
  OrFailure<std::vector<std::string>> RunLayers(std::span<const size_t> steps);

 private:
  friend class ModelStream;

  Job NewJob(const PackagedModel& build) const;
  void Address(Job& job, bool to_gpu) const;
  OrFailure<std::vector<fb::SamplesT>> Sample(const fb::TimingT& timing);
  OrFailure<Report> Submit(const Job& job) { return Interpret(agent_.Run(job, blobs_, weights_)); }
  OrFailure<Report> Interpret(Report report) const;
  std::string AddBlob(std::string_view bytes);

  Agent& agent_;
  const PackagedModel& package_;
  PackagedModel sized_;
  const ModelDevices devices_;
  Blobs blobs_;
  BlobViews weights_;
  std::vector<fb::SourceT> sources_;
  // The whole of each output's buffer, as Run left it.
  std::vector<std::string> output_blobs_;
};

}  // namespace tiletune::model
