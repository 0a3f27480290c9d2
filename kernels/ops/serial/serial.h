// Operations that no map can say, since where a value goes depends on the values before it. Each
// has one kernel, for a CPU, and nothing to tune.
#pragma once

#include "kernels/ops/registry.h"

namespace tiletune {

class SerialOperation : public Operation {
 public:
  bool is_tunable() const final { return false; }
  Generator OnCpu(const Target& target, bool has_cold_weights) const final;
  Generator OnVulkan(const Target& target) const final;

 private:
  // Its list of sizes, any of which may be 0, or open.
  virtual Shape sizes() const = 0;
  virtual Plan Generate(const Target& target, const Sizes& sizes) const = 0;
};

// From its spelling.
int64_t ParseCount(const Keys& keys, const std::string& key);

// From its name.
Element ParseElement(std::string_view name);

}  // namespace tiletune
