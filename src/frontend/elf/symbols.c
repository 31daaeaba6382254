#include "frontend/elf/symbols.h"

#include <string.h>

#include "common/memory.h"
#include "frontend/elf/file.h"

struct table {
    Elf_Data *symbols, *names;
};

struct elf_symbols {
    struct elf_file file;
    struct table tables[2]; /* .dynsym, then .symtab; either may be empty */
};

static void read_tables(struct elf_symbols *symbols)
{
    Elf *elf = symbols->file.elf;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_SYMTAB))
            continue;
        struct table table = {elf_getdata(section, NULL),
                              elf_getdata(elf_getscn(elf, header.sh_link), NULL)};
        if (table.symbols && table.names && table.names->d_buf)
            symbols->tables[header.sh_type == SHT_SYMTAB] = table;
    }
}

struct elf_symbols *elf_symbols_open(const char *path)
{
    struct elf_symbols *symbols = xcalloc(1, sizeof *symbols);

    if (elf_file_open(&symbols->file, path) == 0) {
        if (symbols->file.elf) {
            read_tables(symbols);
            return symbols;
        }
        error_set("%s is not an ELF file", path);
    }
    elf_symbols_close(symbols);
    return NULL;
}

void elf_symbols_close(struct elf_symbols *symbols)
{
    if (symbols)
        elf_file_close(&symbols->file);
    free(symbols);
}

static bool is_named(const struct table *table, const GElf_Sym *symbol, const char *name,
                     size_t length)
{
    if (GELF_ST_TYPE(symbol->st_info) == STT_FILE ||
        symbol->st_name + length >= table->names->d_size)
        return false;
    const char *text = (const char *)table->names->d_buf + symbol->st_name;
    return (text[length] == 0 || text[length] == '@') && memcmp(text, name, length) == 0;
}

/* Whether NAME occurs at all. ADDRESS is set only if it is defined. */
static bool look_up(const struct elf_symbols *symbols, const char *name, uint64_t *address)
{
    size_t length = strlen(name);
    bool found = false;
    GElf_Sym symbol;

    for (size_t i = 0; length && i < COUNT_OF(symbols->tables); i++) {
        const struct table *table = &symbols->tables[i];
        for (int j = 0; gelf_getsym(table->symbols, j, &symbol); j++) {
            if (!is_named(table, &symbol, name, length))
                continue;
            found = true;
            if (symbol.st_shndx == SHN_UNDEF)
                continue;
            *address = symbol.st_value;
            if (GELF_ST_BIND(symbol.st_info) != STB_LOCAL)
                return true;
        }
    }
    return found;
}

uint64_t elf_symbols_address(const struct elf_symbols *symbols, const char *name)
{
    uint64_t address = 0;
    look_up(symbols, name, &address);
    return address;
}

bool elf_symbols_mention(const struct elf_symbols *symbols, const char *name)
{
    uint64_t address;
    return look_up(symbols, name, &address);
}

uint64_t elf_symbols_entry(const struct elf_symbols *symbols)
{
    return symbols->file.header.e_entry;
}
