// Models and packages as files in a Sandbox, by way of the commands.
#pragma once

#include "common/npy.h"
#include "tests/support/application.h"
#include "tests/support/catch.h"
#include "tests/support/models.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune {

inline void WriteModel(const std::string& text, const std::string& file = "model.onnx") {
  WriteOnnx(ParseModel(text), file);
}

inline void CheckRefused(const std::string& line, const std::string& reason,
                         const Words& more = {}) {
  CAPTURE(line, more);
  const Finished finished = Tiletune(line, more);
  CHECK(finished.status == 2);
  CHECK_THAT(finished.err, Says(reason));
}

// By model run, which also checks it.
inline Tensors RunPackage(const model::OnnxGraph& graph, const Tensors& inputs,
                          const std::string& options) {
  Words files;
  for (const auto& [name, tensor] : inputs) {
    const std::string file = fmt::format("in{}.npy", files.size());
    WriteFile(file, FormatNpy(tensor));
    files.insert(files.end(), {"--input", name + "=" + file});
  }
  for (size_t i = 0; const model::Declaration& output : graph.outputs)
    files.insert(files.end(), {"--output", fmt::format("{}=out{}.npy", output.name, i++)});
  CHECK(TiletuneJson("model run model.ttpkg --check model.onnx" + options, files)["outcome"] ==
        "ok");
  Tensors outputs;
  for (size_t i = 0; const model::Declaration& output : graph.outputs)
    outputs[output.name] = ParseNpy(ReadFile(fmt::format("out{}.npy", i++)), *output.element, "");
  return outputs;
}

inline void BuildWithRuntime(const std::string& source, const std::string& program) {
  const std::string build = std::filesystem::path(BuiltProgram("..")).lexically_normal();
  Succeed({"cc", "-Wall", "-Wextra", "-pedantic", "-Werror", source, "-o", program,
           "-I" + build + "/include", build + "/lib/libtiletune_runtime.so",
           "-Wl,-rpath," + build + "/lib"});
}

}  // namespace tiletune
