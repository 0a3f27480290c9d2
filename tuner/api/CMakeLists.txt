tiletune_library(tiletune_api PUBLIC tiletune_export tiletune_report)
target_include_directories(tiletune_api SYSTEM PRIVATE ${TOML_HEADERS})
# toml++ is used as headers alone, which are slow to compile.
set_source_files_properties(custom/toml.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
