"""An mpi4py job. With an argument, rank 0 then waits for a message that nobody sends."""
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
total = world.allreduce(world.rank**2)
if world.rank == 0:
    print("total", total, flush=True)
if len(sys.argv) > 1:
    print("ready", flush=True)
    if world.rank == 0:
        world.Recv(bytearray(1), source=1)
    world.Barrier()
