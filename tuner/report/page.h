#pragma once

#include <string>

#include "tuner/report/digest.h"

namespace tiletune {

// One HTML page that fetches nothing. The same digest gives the same bytes.
std::string WritePage(const LogDigest& digest, const std::string& log_name);

// Whether the text is the start of such a page.
bool IsOwnPage(std::string_view start);

}  // namespace tiletune
