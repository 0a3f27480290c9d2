foreach(folder fleet log measure search model export report cli)
  add_subdirectory(${folder})
endforeach()
