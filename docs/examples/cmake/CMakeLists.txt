# In this folder:
#   tiletune export packed_dense:m=1/8/32,n=96,k=80,epilogue=bias --any-m --name layer -o layer
#   cmake -B build && cmake --build build && build/app
cmake_minimum_required(VERSION 3.19)
project(app LANGUAGES C)

add_subdirectory(layer)
add_executable(app app.c)
target_link_libraries(app PRIVATE tiletune::layer)
