"""What is particular to Slurm."""
import json
import signal
import subprocess

from harness import CTI, SUBJECT, Case, eventually, functions, needs


def read(path):
    try:
        with open(path) as file:
            return file.read()
    except FileNotFoundError:
        return ""


class Unwatched(Case):
    def test_a_job_whose_daemons_cannot_start_runs_once(self):
        result = subprocess.run(["env", "CTI_BACKEND_TMPDIR=/nowhere", CTI, "run", "srun", "-N2", "sh", "-c", "echo >>ran"],
                                capture_output=True, text=True, timeout=120)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("/nowhere", result.stderr)
        self.assertEqual(read("ran"), "\n\n")


class Batch(Case):
    def submit(self, script, *options):
        job = subprocess.check_output(["sbatch", "--parsable", "-N2", "--output=log", *options, "--wrap", script], text=True).strip()
        self.addCleanup(subprocess.run, ["scancel", "--quiet", job])
        return job

    def await_ready(self, count):
        self.assertTrue(eventually(lambda: read("log").count("ready") == count), read("log"))

    def test_a_job_id_alone_finds_its_one_step(self):
        job = self.submit(f"srun -n2 {SUBJECT}")
        self.await_ready(2)
        self.assertEqual(self.stacks(job)["job"], f"{job}.0")
        self.assertEqual(json.loads(self.cti("ps", "--format=json").stdout)["job"], f"{job}.0")

    def test_several_steps_are_listed(self):
        job = self.submit(f"srun --overlap -n2 {SUBJECT} & srun --overlap -n2 {SUBJECT}")
        self.await_ready(4)
        complaint = self.cti("stacks", job, status=1).stderr
        self.assertIn(f"{job}.0", complaint)
        self.assertIn(f"{job}.1", complaint)

    def test_scancel_gives_a_report_that_blames_nobody(self):
        job = self.submit(f"{CTI} run --report report.json srun -n2 {SUBJECT}")
        self.await_ready(2)
        subprocess.run(["scancel", job], check=True)
        self.assertTrue(eventually(lambda: "wait_here" in read("log")), read("log"))
        report = self.saved()
        self.assertEqual((report["outcome"], report["failures"], [g["ranks"] for g in report["groups"]]),
                         ("signal", [], ["0-1"]))


class Steps(Case):
    def test_a_signal_during_the_launch(self):
        job = self.start(CTI, "run", "srun", "--begin=now+1hour", "-n1", "touch", "ran")
        self.assertTrue(eventually(lambda: "queued" in job.stderr), job.stderr)
        job.process.terminate()
        self.assertEqual(job.finish().returncode, 143)
        self.assertIn("ended by SIGTERM", job.stderr)
        self.assertTrue(eventually(lambda: not subprocess.check_output(["squeue", "--me", "--noheader"])))

    def test_the_launcher_s_own_failure(self):
        result = self.cti("run", "srun", "--partition=absent", "true", status=1)
        self.assertEqual(result.stderr.count("absent"), 1, result.stderr)

    def test_the_other_ranks_run_on_after_one_has_failed(self):
        script = f'[ $SLURM_PROCID = 0 ] && exec {SUBJECT} exit all 5; until [ -e go ]; do sleep 0.05; done; echo finished'
        job = self.start(CTI, "run", "--report=report.json", "srun", "-N2", "sh", "-c", script)
        self.assertTrue(eventually(lambda: "exit code 5" in job.stderr), job.stderr)
        open("go", "w").close()
        self.assertEqual((job.finish().returncode, job.stdout), (5, "finished\n"))
        self.assert_frame(self.only_failure(self.saved(), ranks="0", exit_code=5), "act_exit")

    def test_the_launcher_is_spared_the_signals_of_an_outer_timeout(self):
        for name, status in ("SEGV", 139), ("TERM", 143):
            job = self.start("timeout", "--preserve-status", "-s", name, "1h", CTI, "run", "srun", "-N2", SUBJECT, "listen", ready=2)
            job.process.send_signal(signal.SIGALRM)  # its time is up
            self.assertEqual((job.finish().returncode, job.stderr.count("cti: job")), (status, 1))
            self.assertNotRegex(job.stderr + job.stdout, "SIGCONT|forcing|cont|term ")

    def test_a_program_that_only_the_nodes_can_see(self):
        script = f"d=$(mktemp -d); cp {SUBJECT} $d; exec 9<$d/subject; rm -r $d; exec /proc/self/fd/9 null"
        report = self.run_job("srun", "-N2", "sh", "-c", script, status=139)
        self.assertEqual(functions(self.only_failure(report, ranks="0-1")), ["act_null", "main"])

    @needs("passwd")
    def test_a_privileged_program_keeps_its_privileges(self):
        command = ["srun", "-n1", "sh", "-c", "passwd --status; echo $?"]
        plain = subprocess.run(command, capture_output=True, text=True).stdout
        if not plain.endswith(" -1\n0\n"):
            self.skipTest("passwd has no privileges here")
        self.assertEqual(self.cti("run", *command).stdout, plain)
