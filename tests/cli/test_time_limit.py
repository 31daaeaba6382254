"""Slurm's own time limit. It is a minute at least, and Slurm looks only twice a minute."""
import subprocess

from harness import CTI, SUBJECT, Case, eventually
from test_slurm import read


class TimeLimit(Case):
    def test_stacks_are_saved_before_the_limit_and_reported_at_it(self):
        for name, before, inside in ("batch", ["sbatch", "-t1", "-N2", "--output=batch.log", "--wrap"], ""), ("alone", ["sh", "-c"], "-t1 -N2"):
            self.start(*before, f"exec {CTI} run --report {name}.json srun {inside} -n2 {SUBJECT} 2>{name}.log")
        for name in "batch", "alone":
            self.assertTrue(eventually(lambda: read(f"{name}.json"), 120))
        self.assertEqual(self.saved("alone.json")["outcome"], "running")
        self.assertEqual(subprocess.check_output(["squeue", "--me", "-ho%T"], text=True).split(), ["RUNNING"] * 2)
        for name in "batch", "alone":
            self.assertTrue(eventually(lambda: "wait_here" in read(f"{name}.log"), 120), read(f"{name}.log"))
            report = self.saved(f"{name}.json")
            self.assertEqual((report["outcome"], report["failures"], [g["ranks"] for g in report["groups"]]),
                             ("timeout", [], ["0-1"]))
            self.assertEqual(read(f"{name}.log").count("reached its time limit"), 1)
