// Results as JSON, whose fields are those that the commands print. Each job's header has its own.
#pragma once

#include <nlohmann/json.hpp>

#include "tuner/log/records.h"

namespace tiletune::api {

using Json = nlohmann::ordered_json;

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

std::string FormatJson(const Json& object);

// A row's fields. Without a record, the config and the times are null.
Json ToJson(const Record& record);
Json ToJson(const Task& task, const std::optional<Record>& record);

}  // namespace tiletune::api
