# The library tiletune_onnx_format: the protobuf types of an .onnx file. Debian's are years old, so
# their definition comes from ONNX's package on PyPI.

set(onnx_version 1.24.0)
set(onnx_sha256 a05674082c0834a3bbbb9e7d94c85d67846a1bb6cdc691cfb30ebd38723cabc1)
set(TILETUNE_ONNX_PROTO "" CACHE FILEPATH "onnx-ml.proto of ONNX ${onnx_version}, to build offline")

set(onnx_package ${PROJECT_BINARY_DIR}/onnx-${onnx_version})
set(onnx_proto ${TILETUNE_ONNX_PROTO})
if(NOT onnx_proto)
  set(onnx_proto ${onnx_package}/onnx/onnx-ml.proto)
  if(NOT EXISTS ${onnx_proto})
    find_package(Python3 REQUIRED)
    set(ENV{PIP_ROOT_USER_ACTION} ignore)
    execute_process(COMMAND ${Python3_EXECUTABLE} -m pip install --quiet --no-deps --no-compile
      --only-binary :all: --target ${onnx_package} onnx==${onnx_version})
  endif()
endif()
if(EXISTS ${onnx_proto})
  file(SHA256 ${onnx_proto} found_sha256)
endif()
if(NOT found_sha256 STREQUAL onnx_sha256)
  message(FATAL_ERROR "${onnx_proto} is missing, or is not ONNX ${onnx_version}'s. "
    "Let pip reach PyPI, or name a copy with -DTILETUNE_ONNX_PROTO=FILE.")
endif()

# In a namespace of our own, the types can share a program with any other build of ONNX.
file(READ ${onnx_proto} definition)
string(REPLACE "package onnx;" "package tiletune.onnx;" definition "${definition}")
string(REPLACE "option optimize_for = LITE_RUNTIME;" "" definition "${definition}")
set(generated ${PROJECT_BINARY_DIR}/generated)
file(CONFIGURE OUTPUT ${generated}/onnx_format.proto CONTENT "@definition@" @ONLY)
add_custom_command(
  OUTPUT ${generated}/onnx_format.pb.cc ${generated}/onnx_format.pb.h
  COMMAND ${Protobuf_PROTOC_EXECUTABLE} --cpp_out=. onnx_format.proto
  WORKING_DIRECTORY ${generated}
  DEPENDS ${generated}/onnx_format.proto)
tiletune_library(tiletune_onnx_format
  SOURCES ${generated}/onnx_format.pb.cc
  PUBLIC tiletune_common protobuf::libprotobuf)
