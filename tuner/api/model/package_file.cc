#include "tuner/api/model/package_file.h"

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"

namespace tiletune::api {

PackageFile::PackageFile(const std::string& path) : bytes_(ReadFile(path)) {
  try {
    models_ = ReadModelPackage(bytes_);
  } catch (const InputError& error) {
    if (Lowercase(path).ends_with(".onnx"))
      throw InputError("'{}' is not a package; make one with model compile", path);
    throw InputError("'{}': {}", path, error.what());
  }
}

std::vector<PackagedModel> PackageFile::Builds(const std::string& name,
                                               std::optional<int64_t> number) const {
  std::vector<PackagedModel> builds;
  try {
    builds = BuildsOf(models_, name.empty() ? nullptr : name.c_str());
  } catch (const InputError& error) {
    throw InputError("with --name, {}", error.what());
  }
  if (!number) return builds;
  if (*number <= std::ssize(builds)) return {builds[*number - 1]};
  throw InputError("the model has {}; give --build one of the numbers that model info shows",
                   Count(std::ssize(builds), "build"));
}

}  // namespace tiletune::api
