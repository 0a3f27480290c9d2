// What the commands that take a .ttpkg file have in common. These throw InputError.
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

// `kind` is such as "a .ttpkg file".
void RefuseToOverwrite(const std::string& source, const std::string& target, std::string_view kind);

// For a file of another kind.
void RefuseToOverwritePackage(const std::string& target);

// By tensor, from NAME=FILE. A name is the model's own text, and may hold '=' too. With one tensor
// it may be left out.
std::map<std::string, std::string> ParseFiles(std::span<const std::string> arguments,
                                              const std::vector<fb::PortT>& ports,
                                              std::string_view option);

// Those of --input, and made-up ones for the rest. A description that ends as "such as [1, 2]."
// gives the values to make up.
Tensors ReadInputs(const Arguments& arguments, const fb::ModelT& model);

}  // namespace tiletune
