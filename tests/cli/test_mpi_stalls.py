"""Ranks that poll inside MPI are busy whether or not they get anywhere."""
import unittest

import test_packaged
from harness import Case, functions, launcher, mpi_programs


class Polling(Case):
    def test_deadlock_is_ended(self):
        for program in mpi_programs():
            report = self.run_job("--stall=1", "--timeout=30", *launcher(2, 1), *program, "deadlock", status=124)
            self.assertIn("stall", report)
            self.assertEqual([functions(group)[0] for group in report["groups"]], ["MPI_Recv", "MPI_Barrier"])

    def test_loop_of_calls_from_one_line_is_left_alone(self):
        for program in mpi_programs():
            report = self.run_job("--stall=1", "--timeout=2", *launcher(1, 2), *program, "loop", status=124)
            self.assertNotIn("stall", report)

    @unittest.skipUnless(test_packaged.HAS_MPI4PY, "mpi4py is not installed")
    def test_python_loop_is_left_alone_until_it_deadlocks(self):
        script = """
from mpi4py import MPI
world, data = MPI.COMM_WORLD, bytearray(20 << 20)
end = MPI.Wtime() + 2.5
for _ in range(10 ** 9):
    world.Bcast(data)
    if world.rank == 0 and MPI.Wtime() > end:
        print("deadlock", flush=True)
        world.recv()
"""
        command = test_packaged.on_two_ranks("/usr/bin/python3", "-c", script)
        self.assertIn("stall", self.run_job("--stall=1", "--timeout=30", *command, status=124))
        self.assertIn("deadlock", self.result.stdout)
