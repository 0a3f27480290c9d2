tiletune_library(tiletune_workload
  SOURCES dtype.cc epilogue.cc isa.cc reference.cc spelling.cc window.cc workload.cc
  PUBLIC tiletune_common
  PRIVATE Eigen3::Eigen)
tiletune_optimise(-O2 reference.cc)
