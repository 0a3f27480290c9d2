// Programs and models as the structs of tables/tables.h, and what C++ needs to call the C that
// reads them. All that is given here is valid, and the fields refer to its images.
#pragma once

#include <deque>
#include <functional>

#include "common/error.h"
#include "common/fields.h"
#include "proto/model_package.h"
#include "proto/tables/tables.h"

namespace tiletune {

// One struct, whose number of fields the compiler checks. A list is two.
template <typename Struct, typename... Values>
Fields StructOf(Values&&... values) {
  static_assert(sizeof(Struct) == sizeof...(Values) * sizeof(TtWord));
  const auto field = []<typename Value>(Value&& value) -> Field {
    using Plain = std::remove_cvref_t<Value>;
    if constexpr (std::is_arithmetic_v<Plain> || std::is_enum_v<Plain>) {
      return static_cast<int64_t>(value);
    } else {
      return std::forward<Value>(value);
    }
  };
  return {field(std::forward<Values>(values))...};
}

// What `row_of` makes of each item, end to end.
Fields ArrayOf(const auto& items, const auto& row_of) {
  Fields rows;
  for (const auto& item : items) Append(rows, row_of(item));
  return rows;
}

// Of cores. It ends in 0.
Fields IdList(const std::vector<uint32_t>& ids);

// Each is the struct that is named.
Fields TtFormulasOf(const Program& program);
Fields TtProgramOf(const Program& program, std::span<const fb::StoredT> constants = {});
Fields TtGpuNeedsOf(const Program& program);
Fields TtTargetOf(const PackagedModel& build);
Fields TtPortsOf(const PackagedModel& build, const std::vector<fb::PortT>& ports);
Fields TtBuildOf(const PackagedModel& build);

// Fields, laid out in this process. It keeps copies of all but images and data.
class Tables {
 public:
  // Says where an image is to be run. By default that is nowhere.
  using MapImage = std::function<const void*(Image)>;

  Tables() = default;
  Tables(const Tables&) = delete;

  template <typename Struct>
  const Struct* Add(const Fields& fields, const MapImage& map = nullptr) {
    return reinterpret_cast<const Struct*>(Place(fields, map));
  }

 private:
  TtWord Place(const Field& field, const MapImage& map);

  std::deque<std::vector<TtWord>> blocks_;
  std::deque<std::string> strings_;
};

class ShaderRefused : public JobError {
  using JobError::JobError;
};

// Throws the failure that a call of C has left, unless its result is true or a pointer.
[[noreturn]] void ThrowLastFailure();
auto OrThrow(auto result) {
  if (!result) ThrowLastFailure();
  return result;
}

}  // namespace tiletune
