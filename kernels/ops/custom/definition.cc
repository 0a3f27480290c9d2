#include "kernels/ops/custom/definition.h"

#include <nlohmann/json.hpp>

namespace tiletune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceFiles, main, texts, include_folders)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Macro, name, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Operand, name, element, shape, alignment)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CustomKnob, name, values, extent, loops)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CustomDefinition, files, entry, flags, defines, inputs, outputs,
                                   scratch, flops, knobs, constraints, workgroups, default_config)

// As CBOR, since a source need not be UTF-8.
std::string EncodeDefinition(const CustomDefinition& definition) {
  std::string bytes;
  nlohmann::json::to_cbor(definition, bytes);
  return bytes;
}

CustomDefinition DecodeDefinition(std::string_view bytes) {
  return nlohmann::json::from_cbor(bytes);
}

}  // namespace tiletune
