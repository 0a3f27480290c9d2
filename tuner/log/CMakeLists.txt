tiletune_library(tiletune_log
  SOURCES autotvm.cc database.cc history.cc json_lines.cc log.cc merge.cc open.cc records.cc
          schema.cc tables.cc upkeep.cc
  PUBLIC tiletune_fleet tiletune_gen nlohmann_json::nlohmann_json
  PRIVATE SQLite::SQLite3)
