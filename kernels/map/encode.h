// Maps as bytes, for another process of the same build.
#pragma once

#include <string>
#include <string_view>

#include "kernels/map/term.h"

namespace tiletune {

// All that tells it from another of its kind.
std::vector<int64_t> FieldsOf(const Term::Kind& kind);

// Equal maps give equal bytes.
std::string EncodeMap(const Map& map);
Map DecodeMap(std::string_view bytes);

}  // namespace tiletune
