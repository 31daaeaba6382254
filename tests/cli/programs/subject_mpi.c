/* An MPI job that hangs or crashes on request:
 *
 *   subject-MPI deadlock|finalize|abort [CODE]|crash|crash-at-once|leave|linger|spawn|loop|fine
 *   subject-MPI never-begin [wait]
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))
#define STAY() __asm__ volatile("" ::: "memory")

static int *volatile nowhere;

static OWN_FRAME void exchange(void)
{
    int value;

    MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* exchange */
    STAY();
}

static OWN_FRAME void solve(void)
{
    MPI_Barrier(MPI_COMM_WORLD); /* solve */
    STAY();
}

static OWN_FRAME void give_up(int code)
{
    MPI_Abort(MPI_COMM_WORLD, code); /* give_up */
    STAY();
}

static OWN_FRAME void slip(void)
{
    nowhere[4] = 1; /* slip */
}

static OWN_FRAME void walk_out(void)
{
    exit(0); /* walk_out */
}

/* MPI_Finalize calls this. */
static int forget(MPI_Comm communicator, int key, void *value, void *state)
{
    (void)communicator, (void)value, (void)state;
    nowhere[4] = key; /* forget */
    return MPI_SUCCESS;
}

int main(int argc, char **argv)
{
    const char *action = argc > 1 ? argv[1] : "";
    MPI_Comm children;
    int rank, key;

    if (strcmp(action, "crash-at-once") == 0)
        slip();
    if (strcmp(action, "never-begin") == 0) {
        dprintf(STDOUT_FILENO, "ready\n");
        return argc > 2 ? pause() : 0;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(action, "spawn") == 0)
        MPI_Comm_spawn(argv[0], (char *[]){"deadlock", NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                       &children, MPI_ERRCODES_IGNORE);
    dprintf(STDOUT_FILENO, "ready %d\n", rank);

    if (strcmp(action, "finalize") == 0) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    } else if (strcmp(action, "abort") == 0 && rank == 2) {
        give_up(argc > 2 ? (int)strtol(argv[2], NULL, 10) : 42);
    } else if (strcmp(action, "crash") == 0 && rank == 2) {
        slip();
    } else if (strcmp(action, "leave") == 0 && rank == 2) {
        walk_out();
    } else if (strcmp(action, "loop") == 0) {
        for (long round = 0; round < 1L << 40; round++)
            solve();
    } else if ((strcmp(action, "deadlock") == 0 || strcmp(action, "spawn") == 0) && rank == 0) {
        exchange();
    }
    solve();
    MPI_Finalize(); /* main */
    if (strcmp(action, "linger") == 0 && rank == 0) {
        dprintf(STDOUT_FILENO, "lingers\n");
        pause();
    }
    return 0;
}
