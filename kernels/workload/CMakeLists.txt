tiletune_library(tiletune_workload
  SOURCES epilogue.cc reference.cc target.cc workload.cc
  PUBLIC tiletune_common
  PRIVATE Eigen3::Eigen)
set_source_files_properties(reference.cc PROPERTIES COMPILE_OPTIONS -O2)
