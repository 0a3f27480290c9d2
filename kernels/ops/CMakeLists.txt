tiletune_library(tiletune_ops PUBLIC tiletune_gen
  PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json tiletune_schema)
tiletune_optimise(-O2 attention/reference.cc direct/reference.cc matmul/reference.cc
                  sums/reference_epilogue.cc)
