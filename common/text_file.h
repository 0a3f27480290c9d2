#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace tiletune {

bool IsUtf8(std::string_view bytes);

// A text file's contents as UTF-8 with "\n" line ends. The file is UTF-8, or what its byte-order
// mark says. Otherwise this throws InputError, naming the source.
std::string DecodeText(std::string_view bytes, std::string_view source);

// The same for a file of which only parts are read. Whoever reads one passes it to ExpectUtf8.
std::string DecodePartsOfText(std::string_view bytes, std::string_view source);
void ExpectUtf8(std::string_view part);

// The lines of such a file that are not blank, trimmed, each with its number from 1. The file may
// be larger than memory. Throws InputError.
void ForEachLine(const std::string& path,
                 const std::function<void(int64_t number, std::string_view line)>& visit);

}  // namespace tiletune
