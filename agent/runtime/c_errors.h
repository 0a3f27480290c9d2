// How the C API's C++ reports a failure.
#pragma once

#include "common/error.h"
#include "proto/tables/failure.h"

namespace tiletune {

// No exception may cross into C.
template <typename Action>
int Guarded(const Action& action) try {
  action();
  return 0;
} catch (const std::exception& error) {
  const bool is_input = dynamic_cast<const InputError*>(&error) != nullptr;
  TtFail(is_input ? kTtBadInput : kTtDeviceFault, "%s", error.what());
  return 1;
}

template <typename T>
T& Given(T* pointer, std::string_view what) {
  if (pointer == nullptr) throw InputError("{} is NULL", what);
  return *pointer;
}

}  // namespace tiletune
