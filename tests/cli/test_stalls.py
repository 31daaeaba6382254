"""Telling ranks that are stuck from ranks that move: run --stall and stacks --samples."""
from harness import CTI, SUBJECT, Case, functions, needs


class Stalls(Case):
    def test_blocked_ranks_are_ended(self):
        report = self.run_job("--stall=0.5", "-n", "3", SUBJECT, status=124)
        self.assertEqual((report["outcome"], report["stall"]), ("timeout", 0.5))
        self.assertGreaterEqual(report["seconds"], 0.5)
        self.assertIn("stalled for 0.5 s", self.result.stderr)
        self.assert_frame(report["groups"][0], "wait_here")

    def test_one_rank_that_runs_keeps_the_job(self):
        for action in "compute", "doze":
            report = self.run_job("--stall=0.6", "--timeout=1.3", "-n", "3", SUBJECT, action, "1", status=124)
            self.assertNotIn("stall", report)

    def test_a_worker_that_has_lost_its_parent_counts(self):
        script = '("$0" "$@" &) | cat'
        report = self.run_job("--stall=0.6", "--timeout=1.3", "-n", "1", "sh", "-c", script, SUBJECT, "compute", status=124)
        self.assertNotIn("stall", report)
        self.assertIn("act_compute", [name for group in report["groups"] for name in functions(group)])

    @needs("cc")
    def test_so_does_that_of_a_rank_that_is_not_traced(self):
        with open("forks.c", "w") as file:
            file.write("""#include <unistd.h>
                int main(void) { if (fork()) pause(); if (!fork()) for (;;) usleep(10000); _exit(0); }""")
        self.build("cc", "-fsanitize=address", "forks.c", "-o", "forks")
        self.assertNotIn("stall", self.run_job("--stall=1", "--timeout=2.5", "-n", "2", "./forks", status=124))

    def test_samples_mark_each_group(self):
        job = self.start(CTI, "run", "-n", "3", SUBJECT, "doze", "1", ready=3)
        self.settled_stacks(job.name, "pause|sleep")
        groups = self.stacks(job.name, "--samples=4")["groups"]
        self.assertEqual({(group["ranks"], group["motion"]) for group in groups}, {("0,2", "stuck"), ("1", "moving")})
        self.assertIn("act_doze", functions(groups[1]))
        self.assertRegex(self.cti("stacks", job.name, "--samples=2").stdout, r"0,2  stuck\n")
        self.assertNotIn("motion", self.stacks(job.name)["groups"][0])
