// Functions with the names of NCCL's and Gloo's, which wait for ever.
#include <cstdio>
#include <unistd.h>

static void poll_peers()
{
    std::puts("ready");
    std::fflush(stdout);
    pause();
}

namespace gloo
{
void barrier()
{
    poll_peers();
}
} // namespace gloo

extern "C" void ncclAllReduce()
{
    poll_peers();
}

extern "C" void with_nccl()
{
    ncclAllReduce();
}

extern "C" void with_gloo()
{
    gloo::barrier();
}
