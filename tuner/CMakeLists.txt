foreach(folder fleet log measure search export report cli)
  add_subdirectory(${folder})
endforeach()
