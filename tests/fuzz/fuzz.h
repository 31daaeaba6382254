/* What a fuzz target is written with. docs/testing.md says how to run them. */
#ifndef CTI_FUZZ_H
#define CTI_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "common/strv.h"

struct input {
    const char *text; /* followed by a NUL that size does not count */
    size_t size;
};

/* Each target defines this. */
void fuzz(struct input input);

/* The path of a regular file that holds INPUT, until the next call. */
const char *fuzz_file(struct input input);

bool same_lists(char *const *a, char *const *b);

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s is false\n", #condition), abort()))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
