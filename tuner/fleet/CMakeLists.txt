tiletune_library(tiletune_fleet
  SOURCES adb.cc agent.cc arm_cores.cc connection.cc cpu_files.cc device.cc endpoint.cc
          facts.cc features.cc gpu.cc install.cc processor.cc routes.cc ssh.cc tool.cc
  PUBLIC tiletune_schema tiletune_workload
  PRIVATE tiletune_wire nlohmann_json::nlohmann_json)
