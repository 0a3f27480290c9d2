foreach(folder fleet log measure search model export report api cli)
  add_subdirectory(${folder})
endforeach()
