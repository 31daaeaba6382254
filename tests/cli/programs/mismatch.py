"""Rank 1 waits for a message that nobody sends, while the others wait for rank 1."""
import os

from mpi4py import MPI


def exchange(world):
    world.recv(source=0)  # exchange


def solve(world):
    world.barrier()  # solve


os.write(1, b"ready\n")
(exchange if MPI.COMM_WORLD.rank == 1 else solve)(MPI.COMM_WORLD)  # module
