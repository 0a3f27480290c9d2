// The operations that can be named, and the way from text to workloads.
#pragma once

#include <string_view>

#include "common/text.h"
#include "kernels/ops/operation.h"

namespace tiletune {

inline constexpr int64_t kMaxExtent = INT32_MAX;

// Normalized, with one value for each key.
using Keys = std::map<std::string, std::string>;

struct OperationKind {
  // What stands before the colon.
  std::string name;
  std::vector<std::string> required_keys;
  std::vector<std::string> optional_keys;
  // Empty for one that users do not spell, though they may copy its spelling.
  std::string example;
  // Throws InputError if a value is at fault.
  Workload (*parse)(const Keys& keys);
  // As Operation has it. Users cannot name one that is not.
  bool is_tunable = true;
  // For one whose spelling is not enough to compile it.
  Workload (*decode)(std::string_view attachment) = nullptr;
};

// For an operation that is not built in. The compilers' processes must register it too.
void RegisterOperation(OperationKind kind);

// One spelling may stand for several, as in "dense:m=16/64,n=8,k=8". Throws InputError.
std::vector<Workload> ParseWorkloads(std::string_view text);

// From what Spell and Attachment gave, whether or not it is tunable.
Workload ParseSpelling(std::string_view spelling, std::string_view attachment = {});

// Empty for one that a later version has logged.
std::optional<Workload> TryParseWorkload(std::string_view text);

// 1 if the key is absent. Throws InputError.
int64_t ParseExtent(const Keys& keys, const std::string& key);

// Which of the words it is. The first if the key is absent. Throws InputError.
size_t ParseChoice(const Keys& keys, const std::string& key, const std::vector<std::string>& words);

// By default, f32.
DType ParseDTypeKey(const Keys& keys);

}  // namespace tiletune
