// A .ttpkg file that a job has been given. These throw InputError.
#pragma once

#include <optional>

#include "proto/model_package.h"

namespace tiletune::api {

// Its models refer to its bytes.
class PackageFile {
 public:
  explicit PackageFile(const std::string& path);
  PackageFile(const PackageFile&) = delete;

  size_t size() const { return bytes_.size(); }
  const std::vector<PackagedModel>& models() const { return models_; }

  // Those of the named model, or of the only one. `number` picks among them, from 1.
  std::vector<PackagedModel> Builds(const std::string& name, std::optional<int64_t> number) const;

 private:
  std::string bytes_;
  std::vector<PackagedModel> models_;
};

}  // namespace tiletune::api
