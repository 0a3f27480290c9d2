tiletune_library(tiletune_ops PUBLIC tiletune_gen PRIVATE Eigen3::Eigen)
tiletune_optimise(-O2 matmul/reference.cc)
