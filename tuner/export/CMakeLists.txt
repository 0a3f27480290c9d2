tiletune_library(tiletune_export
  PUBLIC tiletune_log tiletune_program
  PRIVATE tiletune_llvm nlohmann_json::nlohmann_json PkgConfig::MINIZIP)

set(runtime ${PROJECT_SOURCE_DIR}/agent/runtime)
set(own_glue glue/gpu_record.c glue/jni.c glue/known_run.c glue/library.c)
set(jni_folders ${JAVA_INCLUDE_PATH} ${JAVA_INCLUDE_PATH2})

# Nothing links this. It shows that the glue agrees with a real C library's headers.
tiletune_c_library(tiletune_glue glue/function.c ${own_glue})
target_include_directories(tiletune_glue SYSTEM PRIVATE ${jni_folders})
target_include_directories(tiletune_glue PRIVATE ${runtime})
target_compile_options(tiletune_glue PRIVATE -Wno-unknown-pragmas)

# The tuner carries the glue as bitcode for each triple in abi.cc. glue/libc.h stands in for the
# systems' headers, which are left empty.
find_program(GLUE_CLANG clang-${LLVM_VERSION_MAJOR} REQUIRED)
set(glue ${CMAKE_CURRENT_BINARY_DIR}/glue)
foreach(header dlfcn errno fcntl linux/futex pthread sched stdio stdlib string sys/auxv sys/mman
    sys/stat sys/syscall time unistd)
  file(CONFIGURE OUTPUT ${glue}/${header}.h CONTENT "")
endforeach()
foreach(folder vk_video vulkan)
  file(CREATE_LINK ${VULKAN_HEADERS}/${folder} ${glue}/${folder} SYMBOLIC)
endforeach()
list(TRANSFORM jni_folders PREPEND -isystem)

# All of a model's library is one unit.
file(GLOB parts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/tables/*.c ${runtime}/driver/*.c
  ${own_glue})
list(TRANSFORM parts REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" unit ${parts})
file(CONFIGURE OUTPUT ${glue}/library.c CONTENT "${unit}")

set(carried ${runtime}/tiletune_pool.c ${runtime}/tiletune_pool.h ${runtime}/tiletune_model.h
  ${CMAKE_CURRENT_SOURCE_DIR}/glue/library.h)
foreach(triple aarch64-none-linux-android armv7-none-linux-androideabi x86_64-none-linux-android
    aarch64-unknown-linux-gnu armv7-unknown-linux-gnueabihf x86_64-unknown-linux-gnu)
  foreach(source ${CMAKE_CURRENT_SOURCE_DIR}/glue/function.c ${glue}/library.c
      ${runtime}/tiletune_pool.c)
    cmake_path(GET source STEM name)
    set(bitcode ${glue}/${name}.${triple}.bc)
    add_custom_command(OUTPUT ${bitcode} DEPENDS ${source} DEPFILE ${bitcode}.d
      COMMAND ${GLUE_CLANG} --target=${triple} -std=c11 -O2 -Xclang -disable-llvm-passes -fPIC
              -Wall -Wextra -Werror -ffreestanding -nostdlibinc -fno-stack-protector
              -fno-unwind-tables -fno-asynchronous-unwind-tables -DTILETUNE_POOL_IS_WEAK
              -I${PROJECT_SOURCE_DIR} -I${runtime} -I${glue} ${jni_folders}
              -include tuner/export/glue/libc.h
              -MD -MF ${bitcode}.d -emit-llvm -c ${source} -o ${bitcode})
    list(APPEND carried ${bitcode})
  endforeach()
endforeach()

# And it carries the Java classes, for the oldest Java that Android's tools take.
set(classes DeviceException Model Native Options Tensor)
list(TRANSFORM classes PREPEND java/tiletune/placeholder/)
list(TRANSFORM classes APPEND .java OUTPUT_VARIABLE java_sources)
list(TRANSFORM classes REPLACE "(.+)" "${CMAKE_CURRENT_BINARY_DIR}/\\1.class")
add_custom_command(OUTPUT ${classes} DEPENDS ${java_sources}
  COMMAND ${Java_JAVAC_EXECUTABLE} --release 8 -Xlint:all,-options -Werror -g
          -d ${CMAKE_CURRENT_BINARY_DIR}/java ${java_sources}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
list(APPEND carried ${classes})

foreach(file IN LISTS carried)
  cmake_path(GET file FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} symbol)
  string(APPEND rows "CARRY(${symbol}, \"${name}\", \"${file}\")\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/carried_files.inc CONTENT "${rows}")
set_source_files_properties(carried_files.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  OBJECT_DEPENDS "${carried}")
