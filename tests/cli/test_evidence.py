"""What is kept of a failure: cores, the job itself, names that come later, and a kill's cause."""
import json
import os
import re
import shutil
import signal
import subprocess

from harness import CTI, SUBJECT, Case, eventually, functions, line_of, needs


def ask_gdb(core, command):
    return subprocess.run(["gdb", "-batch", "-nx", "-iex", "set debug-file-directory /nowhere", "-ex", command, SUBJECT, core],
                          capture_output=True, text=True, timeout=60).stdout


class Cores(Case):
    def run_with_cores(self, *arguments, status):
        """The kernel's own cores are allowed, so that one too many would show."""
        self.result = subprocess.run(["sh", "-c", 'ulimit -c "$(ulimit -Hc)"; exec "$@"', "sh", CTI, "run", "--core=cores",
                                      "--report=report.json", *arguments], capture_output=True, text=True, timeout=60)
        self.assertEqual(self.result.returncode, status, self.result.stderr)
        cores = {core["rank"]: core["path"] for core in self.saved()["cores"]}
        self.assertEqual(sorted(os.listdir()), ["cores", "report.json"])
        self.assertEqual(sorted(os.listdir("cores")), sorted(map(os.path.basename, cores.values())))
        return cores

    @needs("gdb")
    def test_ranks_that_crash_alike_give_one(self):
        cores = self.run_with_cores("-n", "64", SUBJECT, "null", status=139)
        self.assertEqual(len(cores), 1)
        for path in cores.values():
            self.assertIn(path, self.result.stderr)
            self.assertRegex(ask_gdb(path, "print answer"),
                             rf"(?s)SIGSEGV.*#0 .*act_null .*subject.c:{line_of('subject.c', 'act_null')}\n.*= 42")

    @needs("gdb")
    def test_each_group_gives_one_and_a_handler_hides_nothing(self):
        cores = self.run_with_cores("-n", "4", SUBJECT, "handled", "2", "abort", status=139)
        self.assertEqual(sorted(cores), [0, 2])
        self.assertRegex(ask_gdb(cores[2], "bt"), r"#0 .*act_null")
        self.assertRegex(ask_gdb(cores[0], "bt"), r"(?s)wait_here.*main")

    def test_an_exit_code_gives_them_too(self):
        self.assertEqual(list(self.run_with_cores("-n", "1", SUBJECT, "exit", "0", "3", status=3)), [0])

    def test_a_bad_directory_is_refused_before_the_job_starts(self):
        result = self.cti("run", "--core=/dev/null", "-n", "1", SUBJECT, status=125)
        self.assertIn("/dev/null", result.stderr)
        self.assertEqual(result.stdout, "")


class Hold(Case):
    @needs("gdb")
    def test_the_printed_command_reaches_the_crashed_rank(self):
        job = self.start(CTI, "run", "--hold=60", "--kill-after=60", "-n", "3", SUBJECT, "null", "1")
        command = eventually(lambda: re.search(r"attach with: cti (gdb .*)\n", job.stderr))
        self.assertTrue(command, job.stderr)
        words = command[1].split()
        for _ in range(2):
            self.assertIn("= 42", self.cti(*words[:-1], "--batch", "-ex", "print answer", words[-1]).stdout)
        job.process.send_signal(signal.SIGINT)
        self.assertEqual(job.finish().returncode, 139)

    def advice(self, *command):
        job = self.start(*command)
        line = eventually(lambda: re.search(r"until Ctrl-C; (.*)\n", job.stderr))
        self.assertTrue(line, job.stderr)
        return line[1]

    @needs("gdb")
    def test_the_printed_command_leaves_out_a_rank_that_is_exiting(self):
        for command in [SUBJECT, "exit", "1", "3"], [SUBJECT, "handled", "1", "exit"], ["bash", "-c", f"{SUBJECT} null 1; exit"]:
            *words, name = self.advice(CTI, "run", "--hold=60", "-n", "2", *command).split("attach with: cti ")[1].split()
            self.assertIn("[0] $1 = 7", self.cti(*words, "--batch", "-ex", "print 7", name).stdout)
            self.assertIn("already exiting", self.cti("gdb", "--ranks=1", "--batch", name, status=1).stderr)

    def test_no_command_is_printed_if_all_are_exiting(self):
        self.assertRegex(self.advice(CTI, "run", "--hold=60", "-n", "1", SUBJECT, "exit", "all", "3"), "^no debugger can attach.*--core")

    def test_under_yama(self):
        """Its setting is a stand-in, in a mount namespace."""
        unshare = ["unshare", "-cm", "--keep-caps"]
        if subprocess.run([*unshare, "true"], capture_output=True).returncode:
            self.skipTest("user namespaces are not allowed")
        script = 'mkdir -p kernel/yama && echo 1 >kernel/yama/ptrace_scope && mount --bind kernel /proc/sys/kernel && exec "$@"'
        advice = self.advice(*unshare, "sh", "-c", script, "sh", CTI, "run", "--hold=60", "-n", "2", SUBJECT, "null", "1")
        self.assertRegex(advice, "^no debugger can attach, as kernel.yama.ptrace_scope is 1.*cti stacks")

    def test_a_job_that_timed_out_is_kept(self):
        job = self.start(CTI, "run", "--timeout=0.3", "--hold=60", "-n", "2", SUBJECT)
        self.assertTrue(eventually(lambda: "attach with: cti gdb" in job.stderr), job.stderr)
        self.assert_frame(self.settled_stacks(job.name, "pause|sleep")["groups"][0], "wait_here")
        job.process.send_signal(signal.SIGINT)
        self.assertEqual(job.finish().returncode, 124)

    def test_it_ends_by_itself(self):
        self.run_job("--hold=0.2", "-n", "2", SUBJECT, "abort", "1", status=134)
        self.assertIn("kept for 0.2 s", self.result.stderr)


class DebugDirectory(Case):
    @needs("objcopy")
    def test_a_stripped_program_is_named_later(self):
        os.makedirs("debug/deep")
        self.build("objcopy", "--only-keep-debug", SUBJECT, "debug/deep/any-name")
        self.build("objcopy", "--strip-all", SUBJECT, "stripped")
        shutil.copy("stripped", "debug")
        report = self.run_job("--stall=0.3", "-n", "2", "./stripped", "inlined", "1", status=124)
        self.assertNotIn("wait_here", functions(report["groups"][1]))
        named = self.cti("show", "report.json", "--debug-dir=debug", "--format=json").stdout
        for function in "wait_here", "inlined_step", "act_inlined", "main":
            self.assert_frame(json.loads(named)["groups"][1], function)
        again = self.cti("show", "-", "--debug-dir=debug", "--format=json", input=named)
        self.assertEqual(again.stdout, named)
        self.assertIn("warning", again.stderr)
        self.assertIn("absent", self.cti("show", "report.json", "--debug-dir=absent", status=1).stderr)


class Memory(Case):
    """The cgroup's file is a stand-in, in a mount namespace, since a real one needs root."""

    def killed(self, count, *options):
        if subprocess.run(["unshare", "-cm", "--keep-caps", "true"], capture_output=True).returncode:
            self.skipTest("user namespaces are not allowed")
        os.mkdir("cgroup")
        def set_count(kills):
            with open("cgroup/memory.events", "w") as file:
                file.write(f"oom 9\noom_kill {kills}\n")
        set_count(4)
        job = self.start("unshare", "-cm", "--keep-caps", "sh", "-c", 'mount --bind cgroup /sys/fs/cgroup && exec "$@"', "sh",
                         CTI, "run", "--report=report.json", *options, "-n", "2", "sh", "-c", f'echo "pid $$"; exec {SUBJECT}', ready=2)
        set_count(4 + count)
        first, second = map(int, re.findall(r"pid (\d+)", job.stdout))
        os.kill(first, signal.SIGKILL)
        if not eventually(lambda: job.process.poll() is not None, 1.5):
            os.kill(second, signal.SIGKILL)
        self.errors = job.finish().stderr
        return self.saved()

    def test_a_kill_that_the_cgroup_counted(self):
        failure = self.only_failure(self.killed(1), cause="oom", signal="SIGKILL")
        self.assertGreater(failure["memory_bytes"], 100000)
        self.assertRegex(self.errors, r"killed for lack of memory, at \d+ MiB")

    def test_its_memory_is_gone_so_it_gets_no_core(self):
        report = self.killed(1, "--core=cores")
        core, = (core for core in report["cores"] if str(core["rank"]) == report["failures"][0]["ranks"])
        self.assertNotIn("path", core)
        self.assertIn("the kernel took its memory", self.errors)

    def test_any_other_kill(self):
        self.only_failure(self.killed(0), cause="exit", signal="SIGKILL")
