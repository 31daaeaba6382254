/* Has a node's symbols read once, through files in the session's directory. The system's debug
 * files are unpacked there. The first gdb saves an index of each file that it reads, and the others
 * map that in place of reading the file. If any of it fails, they only take longer. */
#ifndef CTI_GDB_SYMBOL_CACHE_H
#define CTI_GDB_SYMBOL_CACHE_H

#include <stdbool.h>
#include <sys/types.h>

enum {
    SYMBOL_CACHE_RANKS = 3 /* the fewest on a node for which it pays */
};

void symbol_cache_add_options(char ***command, bool is_follower);

/* Unpacks the debug files for what PID has loaded. */
void symbol_cache_unpack(pid_t pid);

#endif
