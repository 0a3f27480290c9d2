tiletune_library(tiletune_ir SOURCES builder.cc expr.cc print.cc verify.cc PUBLIC tiletune_common)
