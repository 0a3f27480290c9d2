tiletune_library(tiletune_report
  PUBLIC tiletune_model tiletune_search)

# The page's style and script are kept as files of their own, and compiled in as text.
file(READ page.css STYLE)
file(READ page.js SCRIPT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css page.js)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/report_assets.h @ONLY CONTENT [[
#pragma once
inline constexpr const char* kReportStyle = R"asset(@STYLE@)asset";
inline constexpr const char* kReportScript = R"asset(@SCRIPT@)asset";
]])
