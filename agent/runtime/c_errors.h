// How the C API reports a failure.
#pragma once

#include <string>

#include "common/error.h"

namespace tiletune {

// Of the calling thread.
inline std::string& LastError() {
  thread_local std::string message;
  return message;
}

// No exception may cross into C.
template <typename Action>
int Guarded(const Action& action) try {
  action();
  return 0;
} catch (const std::exception& error) {
  LastError() = error.what();
  return 1;
}

template <typename T>
T& Given(T* pointer, std::string_view what) {
  if (pointer == nullptr) throw InputError("{} is NULL", what);
  return *pointer;
}

}  // namespace tiletune
