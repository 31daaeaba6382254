"""Open MPI's own launchers, as people type them."""
import signal

from harness import CTI, HERE, Case, functions, launcher, needs

PROGRAM = f"{HERE}/subject-openmpi"
SLEEPERS = ["oshrun", "--oversubscribe", "-n", "2", "taskset", "-c", "0"]


class OpenMpi(Case):
    def assert_sleeping(self, report):
        (group,) = report["groups"]
        self.assertEqual((group["ranks"], report["failures"]), ("0-1", []))
        self.assertIn("sleep", functions(group)[0])
        self.assertTrue(group["frames"][-1]["module"].endswith("/sleep"))

    def test_time_out(self):
        self.assert_sleeping(self.run_job("--timeout", "2", *SLEEPERS, "sleep", "10000", status=124))
        self.assert_nothing_left()

    def test_an_outer_timeout(self):
        for name, status in ("SIGSEGV", 139), ("TERM", 143):
            job = self.start("timeout", "--preserve-status", "-s", name, "1h", CTI, "run", "--report=report.json",
                             *SLEEPERS, "sh", "-c", "echo ready; exec sleep 10000", ready=2)
            with open(f"/proc/{job.pid}/task/{job.pid}/children") as children:
                self.settled_stacks(f"pid:{children.read().strip()}", "sleep")
            job.process.send_signal(signal.SIGALRM)  # its time is up
            self.assertEqual((job.finish().returncode, job.stderr.count("cti: job")), (status, 1))
            self.assertNotRegex(job.stderr, "(?i)forwarding|received signal")
            self.assert_sleeping(self.saved())
            self.assert_nothing_left()

    def test_a_fault_in_finalize_on_two_nodes(self):
        with open("hosts", "w") as file:
            file.write("n1 slots=2\nn2 slots=2\n")
        report = self.run_job("mpirun.openmpi", "-hostfile", "hosts", "-n", "4", PROGRAM, "finalize", status=139)
        self.assert_frame(self.only_failure(report, ranks="0-3", hosts=["n1", "n2"], address="0x10"), "forget", "subject_mpi.c")
        self.assertIn("Process received signal", self.result.stderr)
        self.assertEqual(self.result.stderr.count("forget  subject_mpi.c"), 1)

    def test_spawned_processes_are_ended_too(self):
        job = self.start(CTI, "run", "--report=report.json", "mpirun.openmpi", "-H", "n1:2,n2:2", "-n", "2", PROGRAM, "spawn", ready=4)
        job.process.terminate()
        self.assertEqual((job.finish().returncode, self.saved()["outcome"], self.saved()["ranks"]), (143, "signal", 2))

    @needs("oshcc")
    def test_global_exit(self):
        self.build("oshcc", "-g", f"{HERE}/programs/leave_shmem.c", "-o", "leave")
        report = self.run_job(*launcher(2, 2), "./leave", status=42)
        failure = self.only_failure(report, ranks="2", exit_code=42)
        self.assertEqual(functions(failure), ["shmem_global_exit", "main"])
        self.assert_frame(failure, "main", "leave_shmem.c")
