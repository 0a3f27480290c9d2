tiletune_library(tiletune_fleet
  PUBLIC tiletune_schema tiletune_workload
  PRIVATE tiletune_wire nlohmann_json::nlohmann_json)
