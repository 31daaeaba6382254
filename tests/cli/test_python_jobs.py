"""mpi4py jobs that hang."""
import os
import subprocess

from harness import HERE, functions, launcher, line_of, mpi_programs, needs, own_files
from pythons import for_each_python, python_frames, spied

MISMATCH = f"{HERE}/programs/mismatch.py"


class Mpi4py:
    def hang(self):
        vendor = subprocess.run([self.python, "-c", "import mpi4py; mpi4py.rc.initialize = False;"
                                 "from mpi4py import MPI; print(MPI.get_vendor()[0])"], capture_output=True, text=True)
        if vendor.returncode:
            self.skipTest("mpi4py is not installed")
        mpi = "openmpi" if "Open MPI" in vendor.stdout else "mpich"
        options = next(words[:-1] for words in mpi_programs() if words[-1].endswith(mpi))
        # A recent MPICH leaves its shared memory behind when it is killed.
        self.addCleanup(lambda: [os.remove(path) for path in own_files() if "/mpich_shm_" in path])
        self.job = self.start(*launcher(2, 2), *options, self.python, MISMATCH, ready=4)
        return self.settled_stacks(self.job.name, "^MPI_(Barrier|Recv|Mprobe)")

    def test_recv_against_barrier(self):
        def frames(*names):
            return [[name, MISMATCH, line_of("mismatch.py", name.strip("<>"))] for name in names]
        groups = self.hang()["groups"]
        self.assertEqual([(group["ranks"], python_frames(group)) for group in groups],
                         [("0,2-3", frames("solve", "<module>")), ("1", frames("exchange", "<module>"))])
        self.assertRegex(functions(groups[0])[0], "^MPI_Barrier")

    @needs("py-spy")
    def test_agrees_with_py_spy(self):
        report = self.hang()
        for rank, group in enumerate(report["groups"]):
            process = report["processes"][rank]
            on_host = ["srun", "--overlap", "--jobid", report["job"].split(".")[0], "-N1", "-n1", "-w", process["host"]]
            self.assertEqual([python_frames(group)], spied(self, process["pid"], *on_host))


for_each_python(Mpi4py, globals())
