tiletune_library(tiletune_space PUBLIC tiletune_common)
tiletune_optimise(-O2 config.cc space.cc)
