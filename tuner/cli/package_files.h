// A .ttpkg file that a command has been given. These throw InputError.
#pragma once

#include "proto/model_package.h"
#include "tuner/cli/arguments.h"

namespace tiletune {

// Its models refer to its bytes.
class PackageFile {
 public:
  explicit PackageFile(const std::string& path);
  PackageFile(const PackageFile&) = delete;

  size_t size() const { return bytes_.size(); }
  const std::vector<PackagedModel>& models() const { return models_; }

  // Those that --name and --build leave.
  std::vector<PackagedModel> Builds(const Arguments& arguments) const;

 private:
  std::string bytes_;
  std::vector<PackagedModel> models_;
};

}  // namespace tiletune
