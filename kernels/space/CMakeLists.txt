tiletune_library(tiletune_space SOURCES config.cc menu.cc overrides.cc space.cc split.cc PUBLIC tiletune_common)
tiletune_optimise(-O2 config.cc space.cc)
