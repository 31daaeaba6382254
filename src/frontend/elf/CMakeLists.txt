add_library(cti_elf STATIC
  dependencies.c
  dynamic.c
  file.c
  loader_cache.c
  symbols.c
)
target_link_libraries(cti_elf PUBLIC common PRIVATE PkgConfig::ELF)
