foreach(folder target map space ir gen ops llvm spirv program)
  add_subdirectory(${folder})
endforeach()
