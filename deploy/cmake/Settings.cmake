# Compiler settings, and the helper that makes a folder a target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin CACHE PATH "For the programs")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # The runtime is also a shared library.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)  # For CI and the agents, which are built from nothing.
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)  # LLVM may be in a folder of its own.

# The time goes into generated kernels, so the tools trade a little speed for a quicker build.
# The few hot files ask for more.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")

# Messages name source files from the project's root.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_options(-pthread)  # gRPC brings it, and all must agree with the precompiled header.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# To Clang, every stable_sort of libstdc++ 12 looks deprecated.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)
if(TILETUNE_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

# tiletune_library(NAME [SOURCES file...] [PUBLIC target...] [PRIVATE target...])
# By default, the sources are all those in the folder and below it, but for main.cc.
function(tiletune_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS *.cc)
    list(FILTER ARG_SOURCES EXCLUDE REGEX "/main\\.cc$")
  endif()
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(name STREQUAL tiletune_common)
    target_precompile_headers(${name} PRIVATE
      $<$<COMPILE_LANGUAGE:CXX>:${PROJECT_SOURCE_DIR}/deploy/cmake/precompiled.h>)
  else()
    target_precompile_headers(${name} REUSE_FROM tiletune_common)
  endif()
endfunction()

# tiletune_c_library(NAME file...), for the C that is also compiled as glue.
function(tiletune_c_library name)
  add_library(${name} STATIC ${ARGN})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
endfunction()

# tiletune_optimise(LEVEL file...). GCC 12 crashes on a header that was precompiled at another level.
function(tiletune_optimise level)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS ${level} SKIP_PRECOMPILE_HEADERS ON)
endfunction()
