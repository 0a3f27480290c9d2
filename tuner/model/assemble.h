// From an optimised flow to a program, with its constants.
#pragma once

#include "kernels/program/build.h"
#include "proto/model_package.h"
#include "tuner/model/flow.h"

namespace tiletune::model {

struct ChosenKernel {
  Config config;
  Program program;
  bool is_tuned = false;
};

// By the workload's spelling.
using ChosenKernels = std::map<std::string, ChosenKernel>;

struct CompiledModel {
  Program program;
  fb::ModelT model;
  std::string constants;
  int64_t arena_bytes = 0;
};

// Every input and output has a known shape. Throws JobError if a map does not compile.
CompiledModel AssembleModel(Flow flow, const Target& target, const ChosenKernels& kernels);

}  // namespace tiletune::model
