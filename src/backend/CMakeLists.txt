cti_library(be backend.c channel.c)
