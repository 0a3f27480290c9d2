foreach(folder fleet log measure search model export report api options cli python)
  add_subdirectory(${folder})
endforeach()
