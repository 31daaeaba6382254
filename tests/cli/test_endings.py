"""Time limits and signals: one report, an orderly end, nothing left."""
import fcntl
import os
import signal
import subprocess

from harness import CTI, PATIENCE, SUBJECT, Case, eventually, functions, own_processes


class Endings(Case):
    def test_time_out(self):
        report = self.run_job("--timeout", "0.5", "-n", "2", "taskset", "-c", "0", "sleep", "999", status=124)
        self.assert_nothing_left()
        (group,) = report["groups"]
        self.assertEqual((report["outcome"], report["failures"], group["ranks"]), ("timeout", [], "0-1"))
        self.assertIn("sleep", functions(group)[0])

    def test_exec_keeps_what_a_slow_copy_wrote(self):
        job = self.start(CTI, "run", "-n", "1", SUBJECT, ready=1)
        for seconds in 0.25, 1, 4, 16:  # on a busy machine, it may not even get to write
            result = self.cti("exec", job.name, f"--timeout={seconds}", "--", "sh", "-c", "echo partial; sleep 1000", status=124)
            self.assertIn("timed out after", result.stderr)
            if result.stdout:
                break
        self.assertIn("==\npartial\n", result.stdout)

    def test_each_fatal_signal_gives_one_report(self):
        for name in "TERM", "INT", "HUP", "QUIT", "ABRT", "SEGV", "XCPU", "ALRM":
            with self.subTest(name):
                number = signal.Signals[f"SIG{name}"]
                job = self.start(CTI, "run", "-n", "2", SUBJECT, "listen", ready=2)
                os.killpg(job.pid, number)
                os.killpg(job.pid, signal.SIGCONT)
                self.assertEqual(job.finish().returncode, 128 + number)
                self.assertEqual(job.stderr.count(f"was ended by SIG{name}"), 1, job.stderr)
                self.assertIn("wait_here", job.stderr)
                self.assertEqual(sorted(job.stdout.splitlines()), ["ready 0", "ready 1"])
                self.assert_nothing_left()

    def test_ranks_that_ignore_term_are_killed_after_the_grace(self):
        job = self.start(CTI, "run", "--kill-after=0.3", "-n", "2", SUBJECT, "listen", "all", "term", ready=2)
        job.process.terminate()
        self.assertEqual((job.finish().returncode, job.stdout.count("term")), (143, 2))

    def test_a_signal_for_the_ranks_that_comes_before_they_run(self):
        def send_early():
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
            os.kill(os.getpid(), signal.SIGUSR1)
        result = self.cti("run", "-n", "2", "sleep", "0.3", preexec_fn=send_early)
        self.assertIn("SIGUSR1 came before the job had started", result.stderr)

    def with_full_stderr(self, *options):
        reader, writer = os.pipe()
        os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        errors = open(reader, "rb")
        self.addCleanup(errors.close)
        job = subprocess.Popen([CTI, "run", "--report=report.json", *options, "-n", "1", SUBJECT],
                               stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=writer)
        self.addCleanup(job.stdout.close)
        self.addCleanup(job.kill)
        os.close(writer)
        job.stdout.readline()
        return job, errors

    def test_a_stalled_stderr_does_not_defeat_term(self):
        job, _ = self.with_full_stderr()
        job.terminate()
        self.assertEqual((job.wait(PATIENCE), self.saved()["outcome"]), (143, "signal"))

    def test_a_stalled_stderr_does_not_defeat_the_time_out(self):
        for is_read in True, False:
            job, errors = self.with_full_stderr("--timeout=0.5")
            self.assertTrue(eventually(lambda: "subject" not in own_processes().values()))
            self.assertEqual(self.saved()["outcome"], "timeout")
            if is_read:
                self.assertIn(b"wait_here", errors.read())
            else:
                job.terminate()
            self.assertEqual(job.wait(PATIENCE), 124)

    def test_a_report_that_could_not_be_saved_is_refused_before_the_launch(self):
        os.mkdir("locked", 0o555)
        for path in "absent/%j.json", "locked/report.json", "locked":
            result = self.cti("run", "--report", path, "-n", "1", "echo", "ran", status=125)
            self.assertEqual(result.stdout, "")
            self.assertIn("cannot save the report", result.stderr)
        self.cti("run", "--report=report.json", "-n", "1", "true")
        self.assertEqual(sorted(os.listdir()), ["locked", "report.json"])

    def test_under_nohup(self):
        job = self.start("nohup", CTI, "run", "-n", "1", SUBJECT, "listen", ready=1)
        os.kill(job.pid, signal.SIGHUP)
        os.kill(job.pid, signal.SIGUSR1)
        job.expect("usr1", 1)
        self.assertEqual(job.stderr, "")

    def test_a_stopped_rank_stays_stopped_until_it_is_continued(self):
        job = self.start(CTI, "run", "-n", "1", SUBJECT, "listen", ready=1)
        for number in signal.SIGSTOP, signal.SIGUSR1:
            self.signal_rank(job.name, 0, number)
        self.assertIn("wait_here", functions(self.stacks(job.name)["groups"][0]))
        self.assertRegex(self.cti("ps", job.name).stdout, "stopped|traced")
        self.signal_rank(job.name, 0, signal.SIGCONT)
        job.expect("cont", 1)

    def kill_probe(self):
        ((_, pid),) = [key for key, name in own_processes().items() if name == "cti-probe"]
        os.kill(pid, signal.SIGKILL)

    def test_the_job_outlives_its_watcher(self):
        job = self.start(CTI, "run", "-n", "2", SUBJECT, "listen", ready=2)
        self.kill_probe()
        self.assertTrue(eventually(lambda: "warning" in job.stderr))
        os.kill(job.pid, signal.SIGUSR1)
        job.expect("usr1", 2)
        self.assertEqual(job.stderr.count("warning"), 1)

    def test_strict_does_not(self):
        job = self.start(CTI, "run", "--strict", "-n", "2", SUBJECT, ready=2)
        self.kill_probe()
        self.assertEqual(job.finish().returncode, 125)
