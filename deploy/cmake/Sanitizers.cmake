# For the presets asan and tsan, which need Clang.

# Generated kernels have none of the signatures that "function" looks for before their code, and
# "vptr" makes system calls that the worker's sandbox forbids.
set(SANITIZER_FLAGS -fsanitize=${TILETUNE_SANITIZE} -fno-sanitize=function,vptr
  -fno-sanitize-recover=all)
add_compile_options(${SANITIZER_FLAGS} -O1 -gline-tables-only -fno-omit-frame-pointer
  -fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/sanitizers.ignore)
add_compile_definitions(TILETUNE_SANITIZED _GLIBCXX_ASSERTIONS)
add_link_options(${SANITIZER_FLAGS} -fuse-ld=lld)

# The tests find these beside the programs. They are the ordinary build's.
foreach(folder agents test-tools)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/build/${folder} ${PROJECT_BINARY_DIR}/${folder} SYMBOLIC)
endforeach()

# An application that links the sanitized runtime needs the sanitizers' own. The test presets put
# this first on the path.
list(JOIN SANITIZER_FLAGS " " flags)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/wrappers/cc CONTENT "#!/bin/sh
case \"$*\" in *tiletune_runtime*)
  exec ${CMAKE_C_COMPILER} ${flags} -DTILETUNE_SANITIZED -fsanitize-link-c++-runtime \"$@\" -lstdc++
esac
exec /usr/bin/cc \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
