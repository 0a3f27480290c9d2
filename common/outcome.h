// Why a candidate got no time. A lost agent is not among the faults: that is a JobError.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace tiletune {

// The numbers go over the wire, so new faults go at the end.
enum class Fault : uint8_t {
  kRejected,
  kCompileError,
  kCrash,
  kTimeout,
  kWrongResult,
  kDeviceError,
};

struct Failure {
  Fault fault = Fault::kDeviceError;
  std::string detail;
};

template <typename T>
using OrFailure = std::variant<T, Failure>;

// For a command that cannot go on without the value. A rejection is an InputError, and any other
// failure a JobError.
[[noreturn]] void Throw(const Failure& failure);

template <typename T>
T ValueOrThrow(OrFailure<T> result) {
  if (const auto* failure = std::get_if<Failure>(&result)) Throw(*failure);
  return std::get<T>(std::move(result));
}

// The spelling in logs and output, such as "wrong_result".
std::string_view Name(Fault fault);
std::optional<Fault> ParseFault(std::string_view name);

// Takes a number from the wire. One that a newer peer made up counts as a device error.
Fault FaultFromNumber(uint32_t number);

}  // namespace tiletune
