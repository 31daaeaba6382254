/* Stands in for libFuzzer under any compiler: gives a target each file that is named, whole, cut
 * short, and with bytes changed. The changes are the same on every run. */
#include "common/files.h"
#include "fuzz.h"

enum {
    ROUNDS = 200
};

static void replay(const char *original, size_t size)
{
    AUTO_FREE uint8_t *data = xcalloc(size + 1, 1);
    unsigned seed = 1;

    LLVMFuzzerTestOneInput((const uint8_t *)original, size);
    for (int round = 0; size && round < ROUNDS; round++) {
        memcpy(data, original, size);
        for (int changes = round % 4; changes > 0; changes--) {
            char byte = original[(size_t)rand_r(&seed) % size];
            data[(size_t)rand_r(&seed) % size] = (uint8_t)(changes == 3 ? rand_r(&seed) : byte);
        }
        LLVMFuzzerTestOneInput(data, round % 4 ? size : (size_t)rand_r(&seed) % size);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++) {
        size_t size;
        AUTO_FREE char *data = file_read(argv[i], &size);
        REQUIRE(data);
        replay(data, size);
    }
    return 0;
}
