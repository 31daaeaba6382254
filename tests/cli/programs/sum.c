/* Adds up 0 to 99 over MPI ranks. It has a planted fault: rank 2 takes one number too many. */
#include <mpi.h>
#include <stdio.h>

static int add_up(int first, int last)
{
    int sum = 0;
    for (int i = first; i <= last; i++)
        sum += i;
    return sum;
}

static int my_share(int rank, int size)
{
    int first = rank * 100 / size;
    int last = (rank + 1) * 100 / size - (rank != 2);
    return add_up(first, last);
}

int main(int argc, char **argv)
{
    int rank, size, total;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int share = my_share(rank, size);
    MPI_Allreduce(&share, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* reduce */
    if (rank == 0)
        printf("total %d, expected 4950\n", total);
    MPI_Finalize();
    return 0;
}
