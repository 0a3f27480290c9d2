set(generated ${PROJECT_BINARY_DIR}/generated/proto)
file(MAKE_DIRECTORY ${generated})

# Programs and jobs are FlatBuffers, so that the worker and the runtime need only headers.
find_program(FLATC flatc REQUIRED)
set(schemas program.fbs job.fbs package.fbs)
list(TRANSFORM schemas REPLACE "(.*)\\.fbs" "${generated}/\\1_generated.h" OUTPUT_VARIABLE headers)
add_custom_command(
  OUTPUT ${headers}
  COMMAND ${FLATC} --cpp --gen-object-api --scoped-enums -o ${generated} ${schemas}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${schemas})
tiletune_c_library(tiletune_tables tables/failure.c tables/ranking.c tables/sizes.c)
tiletune_library(tiletune_schema
  SOURCES builds.cc job.cc model_package.cc package.cc program.cc size_table.cc table_writer.cc
          ${headers}
  PUBLIC tiletune_common tiletune_tables)

if(NOT TILETUNE_PARTS STREQUAL worker)
  find_program(PROTOC protoc REQUIRED)
  find_program(GRPC_PLUGIN grpc_cpp_plugin REQUIRED)
  add_custom_command(
    OUTPUT ${generated}/agent.pb.cc ${generated}/agent.grpc.pb.cc
    COMMAND ${PROTOC} --cpp_out=${generated} --grpc_out=${generated}
            --plugin=protoc-gen-grpc=${GRPC_PLUGIN} agent.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS agent.proto)
  tiletune_library(tiletune_wire
    SOURCES ${generated}/agent.pb.cc ${generated}/agent.grpc.pb.cc
    PUBLIC tiletune_common gRPC::grpc++ protobuf::libprotobuf)
endif()
