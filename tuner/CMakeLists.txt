foreach(folder fleet log measure search export cli)
  add_subdirectory(${folder})
endforeach()
