// Files that are built into the tuner: the thread pool's source, the headers of a model's library,
// the Java classes, and the glue as NAME.TRIPLE.bc.
#pragma once

#include <string>
#include <string_view>

namespace tiletune {

std::string_view CarriedFile(const std::string& name);

}  // namespace tiletune
