#include "tuner/cli/package_files.h"

#include <cmath>
#include <filesystem>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"

namespace tiletune {

PackageFile::PackageFile(const std::string& path) : bytes_(ReadFile(path)) {
  try {
    models_ = ReadModelPackage(bytes_);
  } catch (const InputError& error) {
    if (Lowercase(path).ends_with(".onnx"))
      throw InputError("'{}' is not a package; make one with model compile", path);
    throw InputError("'{}': {}", path, error.what());
  }
}

std::vector<PackagedModel> PackageFile::Builds(const Arguments& a) const {
  std::vector<PackagedModel> builds;
  try {
    builds = BuildsOf(models_, a.name.empty() ? nullptr : a.name.c_str());
  } catch (const InputError& error) {
    throw InputError("with --name, {}", error.what());
  }
  if (!a.build) return builds;
  if (*a.build <= std::ssize(builds)) return {builds[*a.build - 1]};
  throw InputError("the model has {}; give --build one of the numbers that model info shows",
                   Count(std::ssize(builds), "build"));
}

}  // namespace tiletune
