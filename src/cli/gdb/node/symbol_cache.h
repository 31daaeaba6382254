/* Has a node's symbols read once. The first gdb saves an index of each file that it reads, in the
 * session's directory, and the others map that in place of reading the file. */
#ifndef CTI_GDB_SYMBOL_CACHE_H
#define CTI_GDB_SYMBOL_CACHE_H

#include <stdbool.h>

enum {
    SYMBOL_CACHE_RANKS = 3 /* the fewest on a node for which it pays */
};

void symbol_cache_add_options(char ***command, bool is_follower);

#endif
