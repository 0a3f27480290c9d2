#pragma once

#include <string>
#include <string_view>

namespace tiletune {

// A text file's contents as UTF-8 with "\n" line ends, whichever editor saved it: with a byte-order
// mark, as UTF-16, or in Windows-1252.
std::string DecodeText(std::string_view bytes);

}  // namespace tiletune
