// A model as a library of its own, which needs no runtime: the driver's C, with the builds as its
// tables. glue/library.c is its entry.
#pragma once

#include <optional>

#include "proto/model_package.h"
#include "tuner/export/abi.h"

namespace tiletune {

// A run from a state of zeros, with which a library tests a GPU's driver.
struct KnownRun {
  // Each input repeats after so many elements, so that only those are stored.
  static constexpr size_t kPeriod = 4093;

  std::vector<int64_t> symbols;
  // By name. The outputs are those that are to be compared.
  Tensors inputs;
  Tensors outputs;
  // Of the error's root mean square, beside the output's own.
  double tolerance = 0;
};

struct LibraryBuild {
  PackagedModel build;
  Abi abi;
  std::optional<KnownRun> known_run;
};

// A file's name, and what hands its bytes over.
using FileToWrite = std::pair<std::string, std::function<void(const Sink&)>>;

class ModelLibrary {
 public:
  // The name is a C identifier. The builds' constants must outlive this, and all that it returns.
  ModelLibrary(std::string name, std::vector<LibraryBuild> builds);

  const std::string& name() const { return name_; }
  // In the order of the builds.
  std::vector<Abi> Abis() const;

  // Those of a C library, for a model of one ABI.
  std::vector<FileToWrite> Files() const;

  // With the JNI layer for that class, and with no weights.
  std::string JniLibrary(const Abi& abi, const std::string& java_class) const;
  void WriteWeights(const Sink& sink) const;
  uint64_t weights_bytes() const { return constants_.bytes(); }

 private:
  bool HasGpuBuild(const Abi& abi) const;
  std::string Compile(const Abi& abi, const std::string& java_class,
                      std::string_view weights) const;
  std::string Header(const Abi& abi, bool holds_weights) const;

  std::string name_;
  std::vector<LibraryBuild> builds_;
  ConstantPool constants_;
  std::string stamp_;
};

// Those whose names are known before anything is built.
std::vector<std::string> ModelLibraryFileNames(const std::string& name);

// Whether the file is one that an earlier library left in its folder.
bool IsOfModelLibrary(const std::filesystem::path& file);

}  // namespace tiletune
