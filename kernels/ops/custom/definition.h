// What a user says of their own kernel, but for its data.
#pragma once

#include <string>
#include <vector>

#include "kernels/ops/operation.h"

namespace tiletune {

struct CustomKnob {
  std::string name;
  // As a config spells them.
  std::vector<std::string> values;
  // Of a split: the extent of its loop, and how many loops it makes. Otherwise 0.
  int64_t extent = 0;
  int64_t loops = 0;
};

struct CustomDefinition {
  SourceFiles files;
  // Empty for a shader.
  std::string entry;
  std::vector<std::string> flags;
  std::vector<Macro> defines;

  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<Operand> scratch;
  // 0 if it is not known.
  double flops = 0;

  std::vector<CustomKnob> knobs;
  // These two are expressions.
  std::vector<std::string> constraints;
  std::vector<std::string> workgroups;
  // It may be partial.
  std::string default_config;

  bool is_shader() const { return entry.empty(); }
};

// For another process of the same build, and for the log's key, which must not change in a later
// one.
std::string EncodeDefinition(const CustomDefinition& definition);
CustomDefinition DecodeDefinition(std::string_view bytes);

}  // namespace tiletune
