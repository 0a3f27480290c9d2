# What deploy/build-agent has gathered in the build folder, under the names of the usual packages.

find_package(Threads REQUIRED)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/headers)
add_compile_definitions(FMT_HEADER_ONLY _FILE_OFFSET_BITS=64)
# GCC notes on 32-bit ARM that its ABI changed in version 7.
add_compile_options(-ffunction-sections $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
# Pages are 16 KB on a Raspberry Pi 5 and on recent phones.
add_link_options(-s -Wl,--gc-sections,-z,max-page-size=65536)
foreach(header_only CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json spdlog::spdlog)
  add_library(${header_only} INTERFACE IMPORTED)
endforeach()

if(TILETUNE_PARTS STREQUAL worker)
  return()
endif()

set(sysroot ${PROJECT_BINARY_DIR}/sysroot)
set(libraries ${sysroot}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
include_directories(SYSTEM
  ${sysroot}/usr/include ${sysroot}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
set(SECCOMP_LIBRARY ${libraries}/libseccomp.a)

# gRPC's CMake package insists on shared libraries and programs that a sysroot lacks.
set(ENV{PKG_CONFIG_LIBDIR} ${libraries}/pkgconfig)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GRPC REQUIRED grpc++ protobuf)
add_library(gRPC::grpc++ INTERFACE IMPORTED)
target_link_directories(gRPC::grpc++ INTERFACE ${libraries})
target_link_libraries(gRPC::grpc++ INTERFACE "$<LINK_GROUP:RESCAN,grpc++_reflection;${GRPC_STATIC_LIBRARIES}>")
# glibc warns of each function that a static program has to do without, such as looking up names.
target_link_options(gRPC::grpc++ INTERFACE -static -Wl,--no-warnings)
foreach(in_the_group gRPC::grpc++_reflection OpenSSL::Crypto protobuf::libprotobuf)
  add_library(${in_the_group} INTERFACE IMPORTED)
endforeach()
