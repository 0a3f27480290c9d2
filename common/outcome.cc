#include "common/outcome.h"

#include <algorithm>
#include <array>

#include "common/error.h"

namespace tiletune {
namespace {

constexpr std::array<std::string_view, 6> kNames = {"rejected", "compile_error", "crash",
                                                    "timeout",  "wrong_result",  "device_error"};

}  // namespace

void Throw(const Failure& failure) {
  if (failure.fault == Fault::kRejected) throw InputError("rejected by {}", failure.detail);
  throw JobError("{}: {}", Name(failure.fault), failure.detail);
}

std::string_view Name(Fault fault) { return kNames.at(static_cast<size_t>(fault)); }

std::optional<Fault> ParseFault(std::string_view name) {
  const auto* const found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Fault>(found - kNames.begin());
}

Fault FaultFromNumber(uint32_t number) {
  return number < kNames.size() ? static_cast<Fault>(number) : Fault::kDeviceError;
}

}  // namespace tiletune
