"""Ranks that poll inside MPI are busy whether or not they get anywhere."""
from harness import Case, functions, launcher, mpi_programs


class Polling(Case):
    def test_deadlock_is_ended(self):
        for program in mpi_programs():
            report = self.run_job("--stall=1", "--timeout=30", *launcher(2, 1), *program, "deadlock", status=124)
            self.assertIn("stall", report)
            self.assertEqual([functions(group)[0] for group in report["groups"]], ["MPI_Recv", "MPI_Barrier"])

    def test_loop_of_calls_from_one_line_is_left_alone(self):
        for program in mpi_programs():
            report = self.run_job("--stall=1", "--timeout=2.5", *launcher(1, 2), *program, "loop", status=124)
            self.assertNotIn("stall", report)
