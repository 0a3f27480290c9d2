tiletune_library(tiletune_log
  SOURCES database.cc log.cc open.cc records.cc schema.cc
  PUBLIC tiletune_fleet tiletune_gen
  PRIVATE SQLite::SQLite3)
