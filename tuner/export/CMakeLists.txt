tiletune_library(tiletune_export
  PUBLIC tiletune_log tiletune_program
  PRIVATE tiletune_llvm nlohmann_json::nlohmann_json)

# The tuner carries the glue as bitcode for each triple in abi.cc. glue/libc.h stands in for the
# systems' headers, which are left empty.
find_program(GLUE_CLANG clang-${LLVM_VERSION_MAJOR} REQUIRED)
set(glue ${CMAKE_CURRENT_BINARY_DIR}/glue)
foreach(header errno linux/futex pthread sched stdlib sys/auxv sys/syscall unistd)
  file(CONFIGURE OUTPUT ${glue}/${header}.h CONTENT "")
endforeach()
set(pool ${PROJECT_SOURCE_DIR}/agent/runtime/tiletune_pool)
set(carried ${pool}.c ${pool}.h)
foreach(triple aarch64-none-linux-android armv7-none-linux-androideabi x86_64-none-linux-android
    aarch64-unknown-linux-gnu armv7-unknown-linux-gnueabihf x86_64-unknown-linux-gnu)
  foreach(source ${CMAKE_CURRENT_SOURCE_DIR}/glue/function.c ${pool}.c)
    cmake_path(GET source STEM name)
    set(bitcode ${glue}/${name}.${triple}.bc)
    add_custom_command(OUTPUT ${bitcode} DEPENDS ${source} DEPFILE ${bitcode}.d
      COMMAND ${GLUE_CLANG} --target=${triple} -std=c11 -O2 -Xclang -disable-llvm-passes -fPIC
              -Wall -Wextra -Werror -ffreestanding -nostdlibinc -fno-stack-protector
              -fno-unwind-tables -fno-asynchronous-unwind-tables -DTILETUNE_POOL_IS_WEAK
              -I${PROJECT_SOURCE_DIR} -I${glue} -include tuner/export/glue/libc.h
              -MD -MF ${bitcode}.d -emit-llvm -c ${source} -o ${bitcode})
    list(APPEND carried ${bitcode})
  endforeach()
endforeach()

foreach(file IN LISTS carried)
  cmake_path(GET file FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} symbol)
  string(APPEND rows "CARRY(${symbol}, \"${name}\", \"${file}\")\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/carried_files.inc CONTENT "${rows}")
set_source_files_properties(carried_files.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  OBJECT_DEPENDS "${carried}")
