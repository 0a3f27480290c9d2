// A model that an agent holds open, so that its state lasts from one run to the next.
#pragma once

#include "common/hash.h"
#include "tuner/api/model/model_bench.h"

namespace tiletune::model {

// The agent lets go of the model when it is given other work. Everything here throws InputError,
// which leaves the state as it was before the run at fault, or JobError.
class ModelStream {
 public:
  // The bench must outlive this.
  explicit ModelStream(ModelBench& bench) : bench_(bench), package_(bench.package_) {}

  // One run for each. Their inputs are alike in shape.
  std::vector<Tensors> Run(std::span<const Tensors> steps);
  // To this length. 0 resets it.
  void CutState(int64_t length);

 private:
  Report Submit(fb::StreamT request, const std::string& inputs = "");
  std::vector<fb::Given> SymbolsOf(const Tensors& inputs) const;
  void Collect(const Report& report, size_t runs, std::vector<Tensors>& outputs) const;

  ModelBench& bench_;
  const PackagedModel& package_;
  const std::string id_ = RandomId();
  bool is_open_ = false;
};

}  // namespace tiletune::model
