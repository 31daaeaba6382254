"""A process leaves MPI, and its rank's status hides that."""
import signal

from harness import CTI, SUBJECT, Case, eventually, functions, launcher, mpi_programs, own_processes

SCRIPT = ["bash", "-c", '"$@"; echo wrapper done', "script"]


class Desertions(Case):
    def each_mpi(self, *wrapper):
        programs = mpi_programs() or self.skipTest("the launcher starts no MPI programs")
        return [[*launcher(1, 3), *options, *wrapper, program] for *options, program in programs]

    def test_a_crash_under_a_script_that_exits_with_0(self):
        for command in self.each_mpi(*SCRIPT):
            report = self.run_job(*command, "crash", status=None)
            self.assert_frame(self.only_failure(report, ranks="2", signal="SIGSEGV"), "slip", "subject_mpi.c")
            self.assertEqual(report["outcome"], "crash")
            self.assertNotIn(self.result.returncode, (0, 9, 15, 137, 143))

    def test_an_exit_without_finalize(self):
        for command in self.each_mpi():
            job = self.start(CTI, "run", "--report=report.json", *command, "leave")
            if "--mpi=pmi2" in command:  # which lets the others wait for ever
                job.expect("ready", 3)
                self.assertTrue(eventually(lambda: list(own_processes().values()).count("subject-mpich") == 2))
                job.process.send_signal(signal.SIGTERM)
            self.assertNotEqual(job.finish().returncode, 0)
            failure = self.only_failure(self.saved(), ranks="2", cause="exit", exit_code=0, unfinalized=True)
            self.assert_frame(failure, "walk_out", "subject_mpi.c")
            self.assertIn("exited with code 0 without calling MPI_Finalize", job.stderr)

    def test_an_abort_with_code_0(self):
        for command in self.each_mpi():
            report = self.run_job(*command, "abort", "0", status=None)
            self.assertEqual(functions(self.only_failure(report, ranks="2", aborted_job=True)), ["MPI_Abort", "give_up", "main"])

    def test_ranks_that_finalized_are_not_blamed_for_one_that_lingers(self):
        for command in self.each_mpi(*SCRIPT):
            job = self.start(CTI, "run", "--report=report.json", *command, "linger")
            job.expect("wrapper done", 2).expect("lingers", 1).process.terminate()
            self.assertEqual((job.finish().returncode, self.saved()["failures"]), (143, []))


class Farm(Case):
    """Ranks that do not need each other, under Slurm."""

    def test_a_survived_crash_is_not_blamed_when_the_launcher_kills_its_rank(self):
        script = f"if [ $SLURM_PROCID = 0 ]; then {SUBJECT} null; echo >go; exec {SUBJECT}; fi; read <go; exit 3"
        self.build("mkfifo", "go")
        report = self.run_job("srun", "--kill-on-bad-exit", "-n2", "bash", "-c", script, status=3)
        self.only_failure(report, ranks="1")

    def test_a_crash_does_not_end_the_mpirun_of_another_rank(self):
        for *options, program in mpi_programs()[:1]:
            inner = f"mpiexec.hydra -launcher fork -hosts localhost -n 2 {program} deadlock"
            script = f"if [ $SLURM_PROCID = 0 ]; then {program} crash-at-once; exit 0; fi; {inner}"
            report = self.run_job("--stall=3", "srun", *options, "-n2", "bash", "-c", script, status=124)
            self.assertEqual((report["outcome"], report["failures"]), ("timeout", []))

    def test_a_program_that_never_began_mpi_need_not_finalize_it(self):
        for *options, program in mpi_programs():
            script = f"exec {program} never-begin $([ $SLURM_PROCID = 0 ] || echo wait)"
            report = self.run_job("--stall=1", "srun", *options, "-n2", "bash", "-c", script, status=124)
            self.assertEqual(report["failures"], [])

    def test_a_crash_that_its_rank_survived_harms_nobody(self):
        alone = [f"{program} crash-at-once" for *_, program in mpi_programs()[:1]]
        for crash in f"{SUBJECT} null", *alone:
            with self.subTest(crash):
                script = f"""case $SLURM_PROCID in
                    0) exec 9>alive; {crash} || echo fallback;;
                    1) read <alive; exit 3;;
                    2) read <finish; echo result;;
                    esac"""
                self.build("sh", "-c", "rm -f alive finish; mkfifo alive finish")
                job = self.start(CTI, "run", "--report=report.json", "srun", "--mpi=none", "-n3", "bash", "-c", script)
                self.assertTrue(eventually(lambda: "exit code 3" in job.stderr), job.stderr)
                self.assertNotIn("crashed", job.stderr)
                self.build("sh", "-c", "echo >finish")
                self.assertEqual((job.finish().returncode, job.stdout), (3, "fallback\nresult\n"))
                self.only_failure(self.saved(), ranks="1", exit_code=3)
