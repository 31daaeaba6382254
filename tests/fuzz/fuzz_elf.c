#include "daemon/gate/programs.h"
#include "frontend/elf/dynamic.h"
#include "frontend/elf/symbols.h"
#include "fuzz.h"

void fuzz(struct input input)
{
    const char *path = fuzz_file(input);
    AUTO(elf_file_close) struct elf_file file;
    AUTO(dynamic_clear) struct dynamic dynamic = {0};

    program_takes_preload(path);
    program_links_parallel(path);
    REQUIRE(elf_file_open(&file, path) == 0);
    if (!file.elf)
        return;
    dynamic_read(&dynamic, &file);
    struct elf_symbols *symbols = elf_symbols_open(path);
    REQUIRE(symbols);
    REQUIRE(!elf_symbols_address(symbols, "main") || elf_symbols_mention(symbols, "main"));
    elf_symbols_close(symbols);
}
