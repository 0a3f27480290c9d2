tiletune_library(tiletune_search
  PUBLIC tiletune_measure
  PRIVATE Eigen3::Eigen)
tiletune_optimise(-O2 gaussian_process.cc)
