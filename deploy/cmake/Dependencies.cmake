# These come from the system's packages, which deploy/packages.sh lists.

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_library(SECCOMP_LIBRARY seccomp)
find_package(Protobuf MODULE REQUIRED)  # gRPC's package would look for it in config mode.
find_package(gRPC CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(SPIRV-Tools REQUIRED CONFIG)
find_package(SPIRV-Tools-opt REQUIRED CONFIG)
find_package(SPIRV-Tools-link REQUIRED CONFIG)  # glslang names these, but does not look for them.
find_package(glslang REQUIRED CONFIG)
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
find_package(PkgConfig REQUIRED)
pkg_check_modules(MINIZIP REQUIRED IMPORTED_TARGET minizip)
find_path(TOML_HEADERS toml++/toml.h REQUIRED)
find_path(VULKAN_HEADERS vulkan/vulkan_core.h REQUIRED)
# For the classes and the JNI layer that go into an Android archive.
find_package(Java 9 REQUIRED COMPONENTS Development)
find_package(JNI REQUIRED COMPONENTS JVM)
