// What goes into an export: functions, each with a variant for each device, each with its kernels.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "proto/program.h"
#include "tuner/export/abi.h"
#include "tuner/log/records.h"

namespace tiletune {

// Of a kernel's C function. One packed weight stands for all the inputs that went into it.
inline bool IsParameter(const Operand& operand) {
  return !operand.is_packed || operand.name == kWeight;
}

struct ExportedKernel {
  Task task;
  std::string config;
  // "given", "log" or "default".
  std::string config_source;
  Program program;
  // Its measurement, if the config came from the log.
  std::optional<Record> record;
  // In a function that takes m: the same config with its rows open, if it serves others than its
  // own, and those that it serves. Its one symbol is m.
  std::optional<Program> open;
  Interval served;
  // Of a user's own kernel.
  std::optional<Source> source;
};

struct Variant {
  // Such as "pixel-8/cpu:big (neon)", or "baseline (sse2)".
  std::string name;
  // One; or for a function that takes m, one for each of several m, from 1 up.
  std::vector<ExportedKernel> kernels;

  const Device& device() const { return kernels.front().task.device; }
};

struct ExportedFunction {
  // A C identifier.
  std::string symbol;
  // Of its workload, with "any" for an m that it takes.
  std::string spelling;
  // As ArrangeVariants puts their devices.
  std::vector<Variant> variants;
  // For a function that takes m, those that the user named. Otherwise empty.
  std::set<int64_t> named_sizes;
  // Whether there is a _variant function: where several were asked for, even if one serves for all.
  bool tells_variant = false;

  bool takes_m() const { return !named_sizes.empty(); }
  // All have the same operands.
  const ExportedKernel& any_kernel() const { return variants.front().kernels.back(); }
};

struct Contents {
  bool has_source() const {
    return std::ranges::any_of(functions,
                               [](const auto& f) { return f.any_kernel().source.has_value(); });
  }

  std::string name;
  // Empty for a GPU.
  std::optional<Abi> abi;
  std::vector<ExportedFunction> functions;
};

}  // namespace tiletune
