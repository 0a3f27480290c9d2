tiletune_library(tiletune_log
  SOURCES autotvm.cc check.cc database.cc export_lines.cc history.cc import_lines.cc log.cc merge.cc
          open.cc prune.cc records.cc schema.cc tables.cc
  PUBLIC tiletune_fleet tiletune_gen nlohmann_json::nlohmann_json
  PRIVATE SQLite::SQLite3)
