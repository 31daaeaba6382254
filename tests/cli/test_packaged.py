"""Debian's own builds of real programs, where they are installed. All of them use Open MPI."""
import os
import re
import shutil
import subprocess
import unittest

from harness import CTI, HERE, Case, eventually, functions, launcher, mpi_programs, needs
from test_frames import gdb_frames

HAS_MPI4PY = subprocess.run(["/usr/bin/python3", "-c", "import mpi4py"], capture_output=True).returncode == 0


def on_two_ranks(*program):
    options = next(words[:-1] for words in mpi_programs() if words[-1].endswith("openmpi"))
    return [*launcher(1, 2), *options, "env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", *program]


class Packaged(Case):
    def assert_same_results(self, command, results):
        """RESULTS picks them from the output or from files."""
        found = []
        for before in [], [CTI, "run", "--strict"]:
            job = subprocess.run([*before, *command], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
            self.assertEqual(job.returncode, 0, job.stderr)
            self.assertNotIn("cti:", job.stderr)
            found.append(results(job.stdout))
        self.assertTrue(found[0])
        self.assertEqual(found[0], found[1])

    def assert_calls_are_named(self, command, started):
        """Stopping one rank makes the other wait for it in MPI."""
        job = self.start(CTI, "run", *command)
        self.assertTrue(eventually(lambda: started(job)), job.stderr)
        self.cti("signal", job.name, "--signal=STOP", "--ranks=1")
        self.settled_stacks(job.name, r"^MPI_[A-Z][a-z_]+$", "--ranks=0")

    @needs("hpcc")
    def test_hpcc(self):
        def results(_):
            with open("hpccoutf.txt") as file:
                text = file.read()
            os.remove("hpccoutf.txt")
            return re.findall(r"(?m)^(?:Success|HPL_[RAX]norm\w+|MPIFFT_maxErr|PTRANS_residual)=.*", text)
        shutil.copy(f"{HERE}/programs/hpccinf.txt", ".")
        self.assert_same_results(on_two_ranks("hpcc"), results)
        self.assert_calls_are_named(on_two_ranks("hpcc"), lambda _: os.path.exists("hpccoutf.txt"))

    @needs("lmp")
    def test_lammps(self):
        command = on_two_ranks("lmp", "-in", f"{HERE}/programs/melt.lammps", "-var", "steps")
        self.assert_same_results([*command, "200"], lambda text: re.findall(r"(?m)^ +\d+00 .*", text))
        self.assert_calls_are_named([*command, "9999999"], lambda job: job.expect("Step", 1))

    @needs("gmx_mpi", "gmx")
    def test_gromacs(self):
        with open("water.top", "w") as file:
            file.write('#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n[ system ]\nwater\n[ molecules ]\n')
        with open("water.mdp", "w") as file:
            file.write("nsteps = 100\ndt = 0.001\ncoulombtype = reaction-field\nrcoulomb = 0.8\nrvdw = 0.8\n")
        for step in "solvate -cs -box 3 -o water.gro -p water.top", "grompp -f water.mdp -c water.gro -p water.top -maxwarn 2":
            subprocess.run(["gmx", *step.split()], check=True, capture_output=True)

        def results(_):
            with open("confout.gro") as file:
                return file.read()
        command = on_two_ranks("gmx_mpi", "mdrun", "-reprod", "-nobackup")
        self.assert_same_results(command, results)
        self.assert_calls_are_named([*command, "-nsteps", "-1"], lambda job: "starting mdrun" in job.stderr)

    @unittest.skipUnless(HAS_MPI4PY, "mpi4py is not installed")
    def test_mpi4py(self):
        command = on_two_ranks("/usr/bin/python3", f"{HERE}/programs/ring.py")
        self.assert_same_results(command, lambda text: text)
        job = self.start(*command, "hang", ready=2)
        groups = self.settled_stacks(job.name, "^MPI_")["groups"]
        self.assertEqual([functions(group)[0] for group in groups], ["MPI_Recv", "MPI_Barrier"])

    @needs("lmp", "gdb")
    def test_frames_agree_with_gdb(self):
        job = self.start(*on_two_ranks("lmp", "-in", f"{HERE}/programs/melt.lammps", "-var", "steps", "9999999"))
        job.expect("Step", 1)
        self.cti("signal", job.name, "--signal=STOP")
        report = self.stacks(job.name, "--full", "--ranks=0")
        theirs = gdb_frames(self, job, report["processes"][0]["pid"])
        self.cti("signal", job.name, "--signal=CONT")
        ours = functions(report["groups"][0])
        in_lammps = [name for name in ours if name and name.startswith("LAMMPS_NS::")]
        self.assertGreater(len(in_lammps), 2)
        self.assertEqual([name.split("(")[0] for name, _ in theirs if name and name.startswith("LAMMPS_NS::")], in_lammps)
