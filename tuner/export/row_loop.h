#pragma once

#include <span>
#include <string>

#include "tuner/export/contents.h"

namespace tiletune {

// LLVM IR for an internal `i32 name(m, operands..., workspace, pool)`, which works down the rows
// by calling the variant's kernels. Their functions are `callees`, as DefineCall makes them.
std::string DefineRowLoop(const std::string& name, const Variant& variant,
                          const std::set<int64_t>& named_sizes,
                          std::span<const std::string> callees);

}  // namespace tiletune
