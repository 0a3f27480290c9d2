// How the C API reports a failure.
#pragma once

#include <string>

#include "common/error.h"

namespace tiletune {

struct LastError {
  std::string message;
  bool is_input = false;
};

inline thread_local LastError last_error;

// No exception may cross into C.
template <typename Action>
int Guarded(const Action& action) try {
  action();
  return 0;
} catch (const std::exception& error) {
  last_error = {error.what(), dynamic_cast<const InputError*>(&error) != nullptr};
  return 1;
}

template <typename T>
T& Given(T* pointer, std::string_view what) {
  if (pointer == nullptr) throw InputError("{} is NULL", what);
  return *pointer;
}

}  // namespace tiletune
