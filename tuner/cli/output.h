// Results go to standard output, and notes to standard error.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tuner/log/records.h"

namespace tiletune {

using Json = nlohmann::ordered_json;

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

std::string FormatJson(const Json& object);
void PrintJson(const Json& object);

// A row's fields. Without a record, the config and the times are null.
Json ToJson(const Record& record);
Json ToJson(const Task& task, const std::optional<Record>& record);

// Columns are aligned, and empty rows and columns are left out.
using Table = std::vector<std::vector<std::string>>;
void PrintTable(const Table& table, std::string_view indent = "");

// "dense:m=8,n=8,k=8 on pi/cpu (neon, 1 thread)".
std::string Describe(const Task& task);

// The lines for a measured kernel: its config, time, speed and packing time.
Table DescribeTime(const Record& record);

std::string FormatClock(int64_t khz);
std::string FormatCelsius(double celsius);

bool IsNoisy(const Estimate& time);
void WarnIfNoisy(const Record& record);

void Note(const std::string& text);
void Warn(const std::string& text);

}  // namespace tiletune
