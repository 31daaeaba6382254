/* An OpenSHMEM job in which rank 2 ends all the others. */
#include <shmem.h>

int main(void)
{
    shmem_init();
    shmem_barrier_all();
    if (shmem_my_pe() == 2)
        shmem_global_exit(42); /* main */
    shmem_barrier_all();
    shmem_finalize();
    return 0;
}
