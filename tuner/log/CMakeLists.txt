tiletune_library(tiletune_log
  PUBLIC tiletune_fleet tiletune_program nlohmann_json::nlohmann_json
  PRIVATE SQLite::SQLite3)
