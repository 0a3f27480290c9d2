// Where a model's time goes, step by step: measured, or estimated from the log.
#pragma once

#include "proto/model_package.h"
#include "tuner/log/records.h"

namespace tiletune::model {

struct LayerProfile {
  // Of a node, and of the PyTorch module that holds it, if that is known.
  std::string name;
  std::string module;
  // "matmul", another workload's name such as "conv", "pack", "map", "control" or "copy".
  std::string kind;
  // As in "Conv+Relu". Where the package does not say, or it computes none, its kind.
  std::string operators;
  // "cpu", "vulkan" or "copy".
  std::string backend;
  // These three are for a kernel that can be tuned.
  std::string workload;
  std::string config;
  bool is_tuned = false;
  double flops = 0;
  double bytes = 0;
  // The earlier layers, and the model's inputs, whose results it reads.
  std::vector<size_t> reads;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;

  double seconds = 0;
  // "measured", "log" or "estimate".
  std::string source;
  // The least time that the device's peak or bandwidth allows, or 0 where those are not known.
  double least_seconds = 0;
  bool is_bound_by_memory = false;

  const std::string& Title() const { return module.empty() ? name : module; }
  std::optional<double> ShareOfLimit() const;
  const char* BoundBy() const { return is_bound_by_memory ? "bandwidth" : "peak"; }
};

struct Profile {
  std::string model;
  std::string device;
  bool is_measured = false;
  // Whether an estimate rests on a guess at the device's speed, as the log knows nothing of it.
  bool is_guessed = false;
  Estimate latency;
  std::vector<LayerProfile> layers;

  // Of all the layers together, and of the slowest, which is never 0.
  double LayerSeconds() const;
  double LongestSeconds() const;

  // Their steps, the slowest first.
  std::vector<size_t> SlowerThan(double seconds) const;
};

using FindLimits = std::function<Limits(bool of_gpu, const DType& dtype)>;

// It asks for each only once.
FindLimits Remembering(const FindLimits& find);

// With no times yet.
Profile OutlineProfile(const PackagedModel& build, const FindLimits& find_limits);

// What to try, for a layer that is thought too slow.
std::string Suggest(const LayerProfile& layer);

}  // namespace tiletune::model
