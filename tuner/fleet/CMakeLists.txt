tiletune_library(tiletune_fleet
  PUBLIC tiletune_schema tiletune_target
  PRIVATE tiletune_wire nlohmann_json::nlohmann_json)
