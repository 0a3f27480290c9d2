// The kinds of number that options take. Each throws InputError, saying how to write one.
#pragma once

#include <cstdint>
#include <string>

namespace tiletune::opt {

int64_t ParseNumber(const std::string& option, const std::string& text, int64_t min, int64_t max);

// In seconds. A wait may be 0.
double ParseDuration(const std::string& option, const std::string& text);
double ParseWait(const std::string& option, const std::string& text);

// 0.05 for 5%.
double ParsePercentage(const std::string& option, const std::string& text);
int64_t ParseSize(const std::string& option, const std::string& text);

}  // namespace tiletune::opt
