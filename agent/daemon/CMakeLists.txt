tiletune_library(tiletune_daemon
  PUBLIC tiletune_schema tiletune_wire spdlog::spdlog
  PRIVATE gRPC::grpc++_reflection OpenSSL::Crypto nlohmann_json::nlohmann_json)

add_executable(tiletune-agent main.cc)
target_link_libraries(tiletune-agent PRIVATE tiletune_daemon CLI11::CLI11)
add_dependencies(tiletune-agent tiletune-worker)
