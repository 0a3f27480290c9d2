#pragma once

#include <functional>
#include <string>

#include "common/error.h"

namespace tiletune {

// The message of the InputError that the action throws, or a note that it threw none.
inline std::string Complaint(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace tiletune
