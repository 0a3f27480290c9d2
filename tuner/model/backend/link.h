// Gathers builds for one package.
#pragma once

#include "proto/model_package.h"

namespace tiletune::model {

class Linker {
 public:
  // `source` is for messages. Throws InputError if the name is another model's, or if the model
  // already has another build for that device. The very same build is taken once.
  void Add(PackagedModel build, const std::string& source);

  const std::vector<PackagedModel>& builds() const { return builds_; }

 private:
  std::vector<PackagedModel> builds_;
  std::vector<std::string> sources_;
};

}  // namespace tiletune::model
