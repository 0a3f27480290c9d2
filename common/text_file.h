#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace tiletune {

bool IsUtf8(std::string_view bytes);

// A text file's contents as UTF-8 with "\n" line ends, whichever editor saved it: with a byte-order
// mark, as UTF-16, or in Windows-1252.
std::string DecodeText(std::string_view bytes);

// The lines of such a file that are not blank, trimmed, each with its number from 1. The file may
// be larger than memory. Throws InputError.
void ForEachLine(const std::string& path,
                 const std::function<void(int64_t number, std::string_view line)>& visit);

}  // namespace tiletune
