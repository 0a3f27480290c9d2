// Debian 12 has Catch2 2, and later systems have Catch2 3.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_all.hpp>
using Catch::Approx;
#else
#include <catch2/catch.hpp>
#endif

#include <fmt/core.h>

#include <string>

inline auto Says(const std::string& text) {
#if CATCH_VERSION_MAJOR >= 3
  return Catch::Matchers::ContainsSubstring(text);
#else
  return Catch::Matchers::Contains(text);
#endif
}

// Leaves the test, which is then reported as skipped, unless another part of it fails.
[[noreturn]] void Skip(const std::string& reason);
// The test goes on, and is reported as skipped unless it fails.
void SkipPart(const std::string& reason);

inline void SkipUnless(bool can_run, const std::string& reason) {
  if (!can_run) Skip(reason);
}
