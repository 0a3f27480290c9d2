foreach(folder workload map space ir gen llvm spirv program)
  add_subdirectory(${folder})
endforeach()
