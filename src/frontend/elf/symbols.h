/* The symbols of an ELF file, from both .symtab and .dynsym. Names match without regard to an
 * @VERSION suffix. */
#ifndef CTI_ELF_SYMBOLS_H
#define CTI_ELF_SYMBOLS_H

#include <stdbool.h>
#include <stdint.h>

struct elf_symbols;

/* Fails unless PATH is an ELF file. A damaged one has those tables that can still be read. */
struct elf_symbols *elf_symbols_open(const char *path);
void elf_symbols_close(struct elf_symbols *symbols);

/* The link-time address of a defined symbol, or 0. A global one is preferred to a local one. */
uint64_t elf_symbols_address(const struct elf_symbols *symbols, const char *name);

/* Whether NAME is defined or imported. */
bool elf_symbols_mention(const struct elf_symbols *symbols, const char *name);

/* The link-time entry point. */
uint64_t elf_symbols_entry(const struct elf_symbols *symbols);

#endif
