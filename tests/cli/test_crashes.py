"""Which rank is blamed, and for what."""
import json
import pathlib
import shutil
import signal

from harness import CTI, HERE, SUBJECT, Case, eventually, functions, needs


class Crashes(Case):
    def crash(self, *action, ranks=3, status=139):
        return self.run_job("-n", str(ranks), SUBJECT, *action, status=status)

    def test_a_fault_names_rank_address_and_line(self):
        report = self.crash("null", "1")
        failure = self.only_failure(report, ranks="1", cause="fault", signal="SIGSEGV", address="0x10", exit_code=None)
        self.assertEqual((report["outcome"], functions(failure)), ("crash", ["act_null", "main"]))
        self.assert_frame(failure, "act_null")
        self.assertEqual([group["ranks"] for group in report["groups"]], ["0,2"])
        self.assertIn(f"pid {report['processes'][1]['pid']}: SIGSEGV at address 0x10", self.result.stderr)

    def test_64_ranks_give_one_trace(self):
        self.only_failure(self.crash("null", ranks=64), ranks="0-63")
        self.assertEqual(self.result.stderr.count("act_null"), 1)

    def test_abort(self):
        failure = self.only_failure(self.crash("abort", ranks=1, status=134), cause="abort", signal="SIGABRT", address=None)
        self.assert_frame(failure, "act_abort")

    def test_exit_code(self):
        report = self.crash("exit", "all", "3", status=3)
        self.assert_frame(self.only_failure(report, ranks="0-2", cause="exit", exit_code=3), "act_exit")
        self.assertEqual(report["outcome"], "failure")

    def test_call_through_null(self):
        for action in ["null-call"], ["handled-null-call", "all", "abort"]:
            with self.subTest(action):
                failure = self.only_failure(self.crash(*action, ranks=1, status=None), signal="SIGSEGV", address="0x0")
                self.assertEqual(functions(failure)[:2], [None, "act_null_call"])

    def test_stack_overflow(self):
        failure = self.only_failure(self.crash("descend", "all", "-1", ranks=1), signal="SIGSEGV")
        self.assertEqual((functions(failure)[0], functions(failure)[-1]), ("descend", "main"))
        self.assertLess(len(self.result.stderr.splitlines()), 15)

    def test_a_deep_mutual_recursion_is_folded_and_counted(self):
        failure = self.only_failure(self.crash("rally", "all", "5000", ranks=1), signal="SIGSEGV")
        self.assertEqual(len(failure["frames"]) - 1 + failure["frames"][512]["left_out"], 5004)
        self.assertLess(len(self.result.stderr.splitlines()), 20)
        for text in self.result.stderr, self.cti("show", "report.json", "--format=html").stdout:
            self.assertRegex(text, r"(?s)these 2 frames 25\d times.*frames left out.*39\d\d of them.*#5003\W.*main")
        self.assertIn(";[frames left out];", self.cti("show", "report.json", "--format=folded").stdout)

    def test_every_thread_of_the_failing_rank(self):
        failure = self.only_failure(self.crash("threads", "all", "fault", ranks=1), thread="faulty")
        self.assert_frame(failure, "act_null")
        self.assertIn("act_threads", functions(failure["threads"][0]))

    def test_a_rank_that_is_killed_alone(self):
        job = self.start(CTI, "run", "--report=report.json", "-n", "3", SUBJECT, ready=3)
        self.signal_rank(job.name, 1, signal.SIGKILL)
        eventually(lambda: job.process.poll() is not None or "exited" in self.cti("ps", job.name, status=None).stdout)
        job.close()
        self.only_failure(self.saved(), ranks="1", signal="SIGKILL")


class Handlers(Case):
    def handled(self, how, status):
        report = self.run_job("-n", "1", SUBJECT, "handled", "0", how, status=status)
        failure = self.only_failure(report, cause="fault", signal="SIGSEGV", address="0x10")
        self.assertEqual((report["outcome"], functions(failure)), ("crash", ["act_null", "act_handled", "main"]))
        return failure

    def test_the_first_signal_is_the_one_reported(self):
        for how, status in ("raise", 139), ("reset", 139), ("abort", 134), ("exit", 7), ("succeed", 139):
            with self.subTest(how):
                self.handled(how, status)

    def test_a_handler_that_never_ends(self):
        jobs = [self.start(CTI, "run", "--report", how, "-n", "1", SUBJECT, "handled", "0", how)
                for how in ("block", "return")]
        for job, how in zip(jobs, ("block", "return")):
            self.assertEqual(job.finish().returncode, 139)
            self.assert_frame(self.only_failure(self.saved(how), address="0x10", stuck=True), "act_null")

    def test_a_time_out_shows_the_fault_that_is_being_handled(self):
        report = self.run_job("--timeout=1", "-n", "1", SUBJECT, "handled", "0", "block", status=124)
        self.assert_frame(self.only_failure(report, address="0x10"), "act_null")

    def test_the_handler_of_a_raised_signal_has_no_limit(self):
        report = self.run_job("--timeout=6", "-n", "1", SUBJECT, "raise-trap", status=124)
        self.assertEqual((report["outcome"], report["failures"]), ("timeout", []))

    def test_faults_that_a_program_recovers_from(self):
        self.assertEqual(self.cti("run", "-n", "2", SUBJECT, "recover", "all", "0").stderr, "")
        self.only_failure(self.run_job("-n", "1", SUBJECT, "recover", "all", "4", status=4), cause="exit")


class Descendants(Case):
    def test_a_crash_under_a_script(self):
        report = self.run_job("-n", "2", "bash", "-c", f"{SUBJECT} null 1; exit $?", status=139)
        self.assert_frame(self.only_failure(report, ranks="1", signal="SIGSEGV"), "act_null")
        self.assertEqual([(g["ranks"], functions(g)[-2:]) for g in report["groups"]], [("0", ["wait_here", "main"])])

    def test_a_stuck_handler_under_a_script(self):
        report = self.run_job("--timeout=1", "-n", "1", "bash", "-c", f"{SUBJECT} handled 0 block; exit", status=124)
        self.assert_frame(self.only_failure(report, program="subject", stuck=True), "act_null")

    def test_a_program_that_is_killed_under_a_script(self):
        report = self.run_job("-n", "1", "bash", "-c", "sh -c 'kill -KILL $$'; exit $?", status=137)
        self.only_failure(report, signal="SIGKILL")

    def test_the_child_of_a_killed_script_is_no_thread(self):
        self.run_job("-n", "1", "bash", "-c", f"exec 3< <({SUBJECT}); read <&3; kill -USR1 $$", status=138)
        self.assertRegex(self.result.stderr, r"Other processes:\n +\[process subject\]")

    def test_a_crash_that_the_job_survives(self):
        report = self.run_job("-n", "2", SUBJECT, "child-crash", "all", "0", status=0)
        self.assertEqual((report["outcome"], self.result.stderr), ("success", ""))

    def test_a_crash_is_not_forgotten_among_many_killed_children(self):
        script = f"{SUBJECT} null; for i in $(seq 100); do sh -c 'kill $$'; done; exit 139"
        self.assert_frame(self.only_failure(self.run_job("-n", "1", "bash", "-c", script, status=139)), "act_null")

    def test_failing_commands_in_a_script(self):
        result = self.cti("run", "-n", "2", "sh", "-c", "false; yes | head -1; sleep 9 & kill $!; wait")
        self.assertEqual((result.stdout, result.stderr), ("y\ny\n", ""))


class Tracers(Case):
    """Programs that cannot live with a tracer."""

    def test_leak_sanitizer(self):
        self.build("cc", "-fsanitize=address", "-D_GNU_SOURCE", f"-I{HERE}/programs", f"{HERE}/programs/subject.c", "-o", "checked")
        self.assertEqual(self.cti("run", "-n", "1", "sh", "-c", "./checked exit all 0 && exec ./checked exit all 0").stderr, "")

    def test_a_program_that_only_has_a_tracer_s_name(self):
        shutil.copy(SUBJECT, "rr")
        self.assert_frame(self.only_failure(self.run_job("-n", "1", "./rr", "null", status=139)), "act_null")

    def test_the_end_of_an_unwatched_rank_is_not_passed_off_as_an_exit(self):
        shutil.copy(SUBJECT, "strace")
        (missing,) = self.run_job("-n", "1", "./strace", "null", status=139)["missing"]
        self.assertIn("unwatched", missing["reason"])
        self.assertNotIn("had exited", self.result.stderr)

    @needs("strace")
    def test_strace(self):
        self.assertIn("exit_group(0)", self.cti("run", "-n", "1", "env", "strace", "true").stderr)

    @needs("gdb")
    def test_a_debugger_can_borrow_a_rank(self):
        job = self.start(CTI, "run", "--format=json", "-n", "1", SUBJECT, "later", ready=1)
        pid = str(self.stacks(job.name)["processes"][0]["pid"])
        debugger = self.start(f"{HERE}/borrow", pid, "gdb", "-nx", "-batch", "-p", pid, "-ex", "bt")
        self.assertIn("act_later", debugger.finish().stdout)
        self.assertTrue(eventually(lambda: "TracerPid:\t0" not in pathlib.Path(f"/proc/{pid}/status").read_text()))
        self.signal_rank(job.name, 0, signal.SIGUSR1)
        self.assert_frame(self.only_failure(json.loads(job.finish().stderr)), "act_null")

    def test_a_watched_rank_still_crashes_after_it_was_read(self):
        job = self.start(CTI, "run", "--format=json", "-n", "2", SUBJECT, "later", ready=2)
        self.assertIn("act_later", functions(self.stacks(job.name)["groups"][0]))
        self.signal_rank(job.name, 1, signal.SIGUSR1)
        self.assert_frame(self.only_failure(json.loads(job.finish().stderr), ranks="1"), "act_null")
