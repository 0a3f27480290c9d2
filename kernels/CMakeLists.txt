foreach(folder workload space ir gen llvm program)
  add_subdirectory(${folder})
endforeach()
