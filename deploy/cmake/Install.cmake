# What `cmake --install` and CPack put where: all of it for the host, and its part for an agent.
# The folders are fixed, as the programs find each other and the agents by relative paths.

include(CMakePackageConfigHelpers)

# Or an install with sudo would create it as root's, and no later one could write it.
if(NOT EXISTS ${PROJECT_BINARY_DIR}/install_manifest.txt)
  file(TOUCH ${PROJECT_BINARY_DIR}/install_manifest.txt)
endif()

foreach(program tiletune tiletune-agent tiletune-worker tiletune-gpu-worker)
  if(TARGET ${program})
    install(TARGETS ${program} DESTINATION bin)
  endif()
endforeach()

set_target_properties(tiletune_c_api PROPERTIES EXPORT_NAME runtime)
install(TARGETS tiletune_c_api EXPORT tiletune DESTINATION lib INCLUDES DESTINATION include)
set(headers
  agent/runtime/tiletune_model.h agent/runtime/tiletune_pool.h agent/runtime/tiletune_runtime.h)
install(FILES ${headers} DESTINATION include)
install(EXPORT tiletune NAMESPACE tiletune:: FILE tiletuneConfig.cmake
  DESTINATION lib/cmake/tiletune)
write_basic_package_version_file(tiletuneConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tiletuneConfigVersion.cmake DESTINATION lib/cmake/tiletune)
configure_file(deploy/tiletune.pc.in tiletune.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tiletune.pc DESTINATION lib/pkgconfig)

install(DIRECTORY proto DESTINATION share/tiletune FILES_MATCHING PATTERN *.proto PATTERN *.fbs)
install(FILES deploy/systemd/tiletune-agent.service DESTINATION share/tiletune)
foreach(program tiletune tiletune-agent)
  if(TARGET ${program})
    install(FILES deploy/completion.bash DESTINATION share/bash-completion/completions
      RENAME ${program})
  endif()
endforeach()

set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_GENERATOR TGZ)
if(TILETUNE_PARTS STREQUAL all)
  install(TARGETS tiletune_jobs DESTINATION lib COMPONENT python EXCLUDE_FROM_ALL)  # For the wheel.
  install(FILES README.md DESTINATION share/doc/tiletune)
  install(DIRECTORY docs docs/examples DESTINATION share/doc/tiletune)
  # The manual links to these.
  install(DIRECTORY proto DESTINATION share/doc/tiletune FILES_MATCHING PATTERN *.proto PATTERN *.fbs)
  install(DIRECTORY deploy/slurm deploy/systemd DESTINATION share/doc/tiletune/deploy)
  install(DIRECTORY tuner/export/java DESTINATION share/doc/tiletune/tuner/export)
  install(FILES ${headers} DESTINATION share/doc/tiletune/agent/runtime)
  list(APPEND CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_FILE_NAME tiletune-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The tiletune project")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Generates kernels for a CPU or a Vulkan GPU, checks and times them on the device,
and exports the best as a C library.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # That may miss LLVM, which the tuner finds through a link in the development package.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libllvm${LLVM_VERSION_MAJOR})
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "adb, libvulkan1, openssh-client")
else()
  # deploy/build-agent names the build folder after the architecture.
  cmake_path(GET PROJECT_BINARY_DIR FILENAME arch)
  set(CPACK_PACKAGE_FILE_NAME tiletune-agent-${PROJECT_VERSION}-${arch})
endif()
include(CPack)
