// For the names of C++ functions.
#include <cstdio>
#include <unistd.h>

namespace mesh {
template <typename T> struct Grid {
    __attribute__((noinline)) void relax(T steps)
    {
        auto sweep = [&]() __attribute__((noinline)) {
            dprintf(STDOUT_FILENO, "ready\n");
            while (steps)
                pause(); // lambda
        };
        sweep(); // relax
    }
};
}

static __attribute__((noinline)) void drive(int steps)
{
    mesh::Grid<int>().relax(steps);
    dprintf(STDOUT_FILENO, "done\n");
}

int main(int argc, char **)
{
    drive(argc);
}
