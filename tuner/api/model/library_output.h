// What `model compile --abi` writes: an Android archive, or a C library in a folder.
#pragma once

#include "tuner/api/model/compile.h"
#include "tuner/api/output_guard.h"

namespace tiletune::api {

class LibraryOutput {
 public:
  // Claims its files. Throws InputError for options that make no library.
  LibraryOutput(const CompileOptions& options, OutputGuard& guard);

  // Adds the files and their size to the result.
  void Write(const model::OnnxGraph& onnx, const Context& context, CompileResult& result);

 private:
  bool is_archive() const { return !java_package_.empty(); }
  void ClaimInFolder(const std::string& file);

  const std::filesystem::path output_;
  OutputGuard& guard_;
  std::string name_;
  std::string java_package_;
};

}  // namespace tiletune::api
