#pragma once

#include <string>

namespace tiletune {

// An ELF object from LLVM's text form.
std::string CompileLlvmText(const std::string& text, const std::string& triple);

}  // namespace tiletune
