tiletune_library(tiletune_workload
  PUBLIC tiletune_common
  PRIVATE Eigen3::Eigen)
tiletune_optimise(-O2 reference.cc)
