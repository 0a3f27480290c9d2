// Opening a log. A file that is not ours, or is from a newer version, is refused untouched.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tuner/log/database.h"

namespace tiletune {

// The first of the migrations makes a log of this format, and each of the others raises it by one.
inline constexpr size_t kOldestLogFormat = 5;

// Creates the file, or brings it up to date, in one transaction.
Database OpenForWriting(const std::string& path, std::span<const std::string_view> migrations);

// Never creates or changes the file: a missing one reads as empty, and an old one is brought up to
// date in memory. What others write from now on is not seen.
Database OpenForReading(const std::string& path, std::span<const std::string_view> migrations);

bool IsOfNewestFormat(const std::string& path, std::span<const std::string_view> migrations);

Database OpenInMemory(std::span<const std::string_view> migrations);

// For reading a damaged file, which is left in its own format.
Database OpenForSalvage(const std::string& path, std::span<const std::string_view> migrations);

}  // namespace tiletune
