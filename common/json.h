#pragma once

#include <string_view>

#include "common/error.h"

namespace tiletune {

// The library copies and prints by recursion, so a deeper value could overflow the stack.
inline constexpr int kDeepestJson = 32;

// `Json` is one of nlohmann's types. Throws its exceptions, or InputError.
template <typename Json>
Json ParseJson(std::string_view text, std::string_view source) {
  return Json::parse(text, [&](int depth, auto /*event*/, Json& /*value*/) {
    if (depth > kDeepestJson)
      throw InputError("'{}' nests more than {} deep; is it the right file?", source, kDeepestJson);
    return true;
  });
}

}  // namespace tiletune
