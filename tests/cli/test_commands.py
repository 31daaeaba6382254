"""Each command, under whichever launcher is being tested."""
import json
import os
import signal
import time

from harness import (CTI, PLUGIN, SUBJECT, Case, ask_launcher, eventually, functions, launcher,
                     members, mpi_programs)


class Commands(Case):
    def check_looking(self, job):
        """JOB has four ranks of `subject listen`."""
        report = self.settled_stacks(job.name, "pause")
        self.assertEqual((report["outcome"], [g["ranks"] for g in report["groups"]]), ("running", ["0-3"]))
        self.assert_frame(report["groups"][0], "wait_here")
        self.assertRegex(self.cti("stacks", job.name, "--ranks=3").stdout, r"1 rank +3 on \S+, pid \d+")

        processes = json.loads(self.cti("ps", job.name, "--format=json").stdout)["processes"]
        self.assertEqual([(p["rank"], p["state"], p["command"]) for p in processes],
                         [(rank, "sleeping", "subject") for rank in range(4)])
        self.assertTrue(all(p["memory_bytes"] > 1e5 and p["cpu_seconds"] < 5 for p in processes))

        with open("note", "w") as file:
            file.write("staged\n")
        os.makedirs("tree/leaf")
        script = 'cat note; ls tree/; for pid in $CTI_PIDS; do cat /proc/$pid/comm; done | uniq'
        output = self.cti("exec", job.name, "--stage", "note", "--stage=tree/", "--", "sh", "-c", script).stdout
        self.assertRegex(output, r"\A== \S+ ==\nstaged\nleaf\nsubject\n\Z")
        output = self.cti("exec", job.name, "--stage=tree", "--", "ls", "tree/",
                          env=dict(os.environ, CTI_BACKEND_TMPDIR=os.getcwd())).stdout
        self.assertRegex(output, r"\A== \S+ ==\nleaf\n\Z")

        self.cti("signal", job.name, "--signal", "usr1", "--ranks", "1,3")
        job.expect("usr1", 2)
        self.assertEqual(sorted(job.stdout.splitlines()[4:]), ["usr1 1", "usr1 3"])
        return report

    def test_on_a_job_started_by_hand(self):
        if "attach" in ask_launcher("echo $lacks").split():
            self.skipTest("the launcher cannot be attached to")
        job = self.start(*launcher(2, 2), SUBJECT, "listen", ready=4)
        hosts = {process["host"] for process in self.check_looking(job)["processes"]}
        result = self.cti("exec", job.name, "--", "sh", "-c", 'echo $CTI_RANKS; exit 3', status=3)
        self.assertEqual(result.stdout.count("== "), len(hosts))
        self.assertIn("no rank 4", self.cti("stacks", job.name, "--ranks=2-9", status=1).stderr)

    def test_on_a_job_that_is_watched(self):
        job = self.start(CTI, "run", *launcher(2, 2), SUBJECT, "listen", ready=4)
        self.check_looking(job)
        os.killpg(job.pid, signal.SIGUSR1)
        job.expect("usr1", 6)
        os.kill(job.pid, signal.SIGINT)
        time.sleep(0.1)  # an impatient user
        os.kill(job.pid, signal.SIGINT)
        self.assertEqual(job.finish().returncode, 130)
        self.assertEqual((job.stderr.count("cti: job"), job.stdout.count("usr1")), (1, 6))

    def test_ranks_that_have_exited_are_listed(self):
        job = self.start(CTI, "run", *launcher(1, 2), SUBJECT, "exit", "1", "0", ready=1)
        self.assertTrue(eventually(lambda: self.stacks(job.name)["processes"][1]["state"] == "exited"))
        self.assertIn("rank 1 had exited", self.cti("stacks", job.name).stdout)
        self.assertRegex(self.cti("ps", job.name).stdout, r"(?m)^ +1 .* exited$")

    def test_killing_cti_run_leaves_nothing(self):
        self.start(CTI, "run", *launcher(2, 1), SUBJECT, ready=2).process.kill()

    def test_success(self):
        result = self.cti("run", *launcher(2, 1), "echo", "fine")
        self.assertEqual((result.stdout, result.stderr), ("fine\nfine\n", ""))

    def test_a_program_that_does_not_exist_is_no_success(self):
        report = self.run_job(*launcher(2, 1), "no-such-program", status=None)
        self.assertEqual((report["outcome"], self.result.returncode != 0), ("failure", True))
        self.assertNotIn("warning", self.result.stderr)

    def test_time_out(self):
        report = self.run_job("--timeout=1", *launcher(2, 1), "sleep", "999", status=124)
        self.assertEqual([(g["ranks"], "sleep" in functions(g)[0]) for g in report["groups"]], [("0-1", True)])

    def test_a_fault_in_a_plug_in(self):
        report = self.run_job(*launcher(2, 2), SUBJECT, "plugin", "2", PLUGIN, status=None)
        self.assertNotEqual(self.result.returncode, 0)
        failure = self.only_failure(report, ranks="2", signal="SIGSEGV", address="0x8",
                                    hosts=[report["processes"][2]["host"]])
        self.assertEqual(functions(failure), ["store", "plugin_entry", "act_plugin", "main"])
        self.assert_frame(failure, "store", "plugin.c")
        self.assertEqual(set().union(*(members(g["ranks"]) for g in report["groups"])), {0, 1, 3})

    def test_doctor(self):
        output = self.cti("doctor").stdout
        for topic in "manager", "launch", "staging", "stacks", "attach", "end":
            self.assertRegex(output, rf"(?m)^ok +{topic} ")


class Mpi(Case):
    def each_mpi(self):
        programs = mpi_programs() or self.skipTest("the launcher starts no MPI programs")
        return [[*launcher(2, 2), *program] for program in programs]

    def test_deadlock(self):
        for command in self.each_mpi():
            job = self.start(CTI, "run", "--report=report.json", *command, "deadlock", ready=4)
            self.settled_stacks(job.name, "^MPI_(Recv|Barrier)$")
            # A rank that polls is now and then caught in a PLT entry.
            sampled = self.stacks(job.name, "--samples=100", "--interval=0.001")
            self.assertEqual({functions(group)[-1] for group in sampled["groups"]}, {"main"})
            job.process.terminate()
            job.finish()
            lone, rest = self.saved()["groups"]
            self.assertEqual((lone["ranks"], functions(lone)), ("0", ["MPI_Recv", "exchange", "main"]))
            self.assertEqual((rest["ranks"], functions(rest)), ("1-3", ["MPI_Barrier", "solve", "main"]))
            self.assert_frame(lone, "exchange", "subject_mpi.c")
            self.assertRegex(job.stderr, r"MPI_Recv +1 rank +0 on ")

    def test_a_fault_in_finalize(self):
        for command in self.each_mpi():
            report = self.run_job(*command, "finalize", status=None)
            failure = self.only_failure(report, ranks="0-3", signal="SIGSEGV", address="0x10")
            self.assert_frame(failure, "forget", "subject_mpi.c")
            self.assert_frame(failure, "main", "subject_mpi.c")
            self.assertEqual((self.result.stderr.count("cti: job"), self.result.returncode != 0), (1, True))

    def test_abort(self):
        for command in self.each_mpi():
            # With Open MPI's own second between SIGTERM and SIGKILL, which the suite takes away.
            patient = {**os.environ, "OMPI_MCA_odls_base_sigkill_timeout": "1"}
            report = self.run_job(*command, "abort", status=None, env=patient)
            failure = self.only_failure(report, ranks="2", cause="exit", exit_code=42)
            self.assertEqual(functions(failure), ["MPI_Abort", "give_up", "main"])
            self.assert_frame(failure, "give_up", "subject_mpi.c")
            self.assertNotEqual(self.result.returncode, 0)
