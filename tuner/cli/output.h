// Results go to standard output, and notes to standard error.
#pragma once

#include "tuner/api/json.h"

namespace tiletune::cli {

using api::Json;

void PrintJson(const Json& object);

// Columns are aligned, and empty rows and columns are left out.
using Table = std::vector<std::vector<std::string>>;
void PrintTable(const Table& table, std::string_view indent = "");

// The lines for a measured kernel: its config, time, speed and packing time.
Table DescribeTime(const Record& record);

std::string FormatClock(int64_t khz);
std::string FormatCelsius(double celsius);

std::string FormatSize(int64_t bytes);

void Note(const std::string& text);
void Warn(const std::string& text);

// Says why, as an error does, and returns the exit status.
int Fail(const Failure& failure);

}  // namespace tiletune::cli
