add_library(tiletune_jobs SHARED c_api.cc job.cc jobs.cc keywords.cc)
target_link_libraries(tiletune_jobs PRIVATE tiletune_options)
target_precompile_headers(tiletune_jobs REUSE_FROM tiletune_common)
target_link_options(tiletune_jobs PRIVATE
  -Wl,--version-script=${PROJECT_SOURCE_DIR}/agent/runtime/exports.map)
set_target_properties(tiletune_jobs PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# With build/python on its path, Python finds the package as a wheel lays it out.
set(package ${PROJECT_BINARY_DIR}/python/tiletune)
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB parts CONFIGURE_DEPENDS tiletune/*.py tiletune/py.typed)
foreach(part ${parts} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/include
    ${PROJECT_BINARY_DIR}/lib)
  cmake_path(GET part FILENAME name)
  file(CREATE_LINK ${part} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/_tiletune_programs.py
  ${PROJECT_BINARY_DIR}/python/_tiletune_programs.py SYMBOLIC)
