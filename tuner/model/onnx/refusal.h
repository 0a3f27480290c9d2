// Why a node cannot be compiled. The message is a phrase about "it".
#pragma once

#include <optional>

#include "common/error.h"

namespace tiletune::model {

enum class Cause : uint8_t {
  // An operator, an attribute or a type.
  kUnsupported,
  // A shape would hang on values that only a run gives.
  kRunTimeSize,
  kLimit,
  // No runtime could run it, at least at these shapes.
  kInvalid,
};

class Refusal : public InputError {
 public:
  template <typename... Args>
  Refusal(Cause its_cause, fmt::format_string<Args...> format, Args&&... args)
      : InputError(format, std::forward<Args>(args)...), cause(its_cause) {}

  Cause cause;
  // The value that would have had to be a constant.
  std::optional<int> unknown;
  // Set once it has left a node, which may be within another's body.
  std::string node;
  std::string type;
};

template <typename... Args>
void Expect(bool holds, Cause cause, fmt::format_string<Args...> otherwise, Args&&... args) {
  if (!holds) throw Refusal(cause, otherwise, std::forward<Args>(args)...);
}

template <typename... Args>
void Expect(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) {
  Expect(holds, Cause::kInvalid, otherwise, std::forward<Args>(args)...);
}

}  // namespace tiletune::model
