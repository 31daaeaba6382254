"""Stacks of every kind of code."""
import os
import re
import shutil
import subprocess
import unittest

from harness import CTI, HERE, SUBJECT, Case, eventually, functions, launcher, line_of, needs


def gdb_frames(case, job, pid):
    """(function, line) as gdb's bt has them, with None for what it does not know."""
    script = f"gdb -nx -batch -p {pid} -ex 'set print frame-arguments none' -ex 'set width 0' -ex bt"
    text = case.cti("exec", job.name, "--", "sh", "-c", script).stdout
    found = re.findall(r"^#\d+ +(?:0x\w+ in )?(.+?)(?: \(.*\))?(?: at \S+:(\d+)| from \S+)?$", text, re.M)
    return [(None if name == "??" else name, int(line) if line else None) for name, line in found]


class Frames(Case):
    def stack_of(self, *command, options=(), innermost="pause|sleep"):
        self.job = self.start(*launcher(1, 1), *command, ready=1)
        self.report = self.settled_stacks(self.job.name, innermost, *options)
        return self.report["groups"][0]

    def build_subject(self, compiler, *options):
        self.build(compiler, "-O2", "-D_GNU_SOURCE", "-Wl,--build-id", f"-I{HERE}/programs",
                   f"{HERE}/programs/subject.c", "-o", "built", *options)

    def assert_inlined_stack(self, group):
        self.assertEqual(functions(group)[1:], ["wait_here", "inlined_step", "act_inlined", "main"])
        for function in functions(group)[1:]:
            self.assert_frame(group, function)

    def test_inlined_calls_without_frame_pointers(self):
        self.assert_inlined_stack(self.stack_of(SUBJECT, "inlined"))

    def test_other_ways_to_build(self):
        for options in ["cc", "-g", "-no-pie"], ["cc", "-g", "-static"], ["cc", "-g", "-gsplit-dwarf", "-gz"], ["clang", "-g"]:
            if shutil.which(options[0]):
                with self.subTest(options):
                    self.build_subject(*options)
                    self.assert_inlined_stack(self.stack_of("./built", "inlined"))
                    self.job.close()

    @unittest.skipIf(os.uname().machine != "aarch64", "only aarch64 signs them")
    def test_signed_return_addresses(self):
        self.build_subject("cc", "-g", "-mbranch-protection=pac-ret+leaf")
        self.assert_inlined_stack(self.stack_of("./built", "inlined"))
        failure = self.only_failure(self.run_job("-n", "1", "./built", "null", status=139))
        self.assertEqual(functions(failure), ["act_null", "main"])

    def test_separate_debug_file(self):
        self.build("objcopy", "--only-keep-debug", SUBJECT, "subject.debug")
        self.build("objcopy", "--strip-all", "--add-gnu-debuglink=subject.debug", SUBJECT, "stripped")
        self.assert_inlined_stack(self.stack_of("./stripped", "inlined"))

    def test_a_frame_with_no_name_can_be_looked_up_later(self):
        self.build("objcopy", "--strip-all", SUBJECT, "stripped")
        frame = self.stack_of("./stripped", "wait")["frames"][1]
        self.assertEqual((frame["function"], frame["line"], frame["module"]), (None, None, os.path.abspath("stripped")))
        self.assertIn(frame["build_id"], subprocess.check_output(["readelf", "-n", SUBJECT], text=True))
        place = subprocess.check_output(["addr2line", "-e", SUBJECT, frame["offset"]], text=True)
        self.assertIn(f"subject.c:{line_of('subject.c', 'wait_here')}", place)

    def test_a_program_that_was_rebuilt_while_it_runs(self):
        shutil.copy(SUBJECT, "app")
        job = self.start(*launcher(1, 1), "./app", "inlined", ready=1)
        os.remove("app")
        shutil.copy(CTI, "app")
        self.assert_inlined_stack(self.settled_stacks(job.name, "pause")["groups"][0])

    def test_signal_frames(self):
        names = functions(self.stack_of(SUBJECT, "in-handler"))
        self.assertEqual((names[1:3], names[-2:]), (["wait_here", "on_fault"], ["act_in_handler", "main"]))

    def test_a_rank_that_is_often_in_a_plt_entry(self):
        job = self.start(*launcher(1, 1), SUBJECT, "call-out", ready=1)
        for group in self.stacks(job.name, "--samples=100", "--interval=0.001")["groups"]:
            self.assertEqual(functions(group)[-2:], ["act_call_out", "main"])

    def test_a_stack_deeper_than_the_copy(self):
        group = self.stack_of(SUBJECT, "descend", "all", "5000")
        self.assertEqual(functions(group)[-3:], ["descend", "act_descend", "main"])

    def test_threads(self):
        self.stack_of(SUBJECT, "threads", innermost="")
        self.assertEqual(len(self.report["groups"]), 1)
        main, other = self.stacks(self.job.name, "--threads")["groups"]
        self.assertEqual(other["thread"], "idler")
        self.assertIn("in_thread", functions(other))
        self.assertIn("act_threads", functions(main))

    def test_a_thread_that_cannot_be_stopped(self):
        self.stack_of(SUBJECT, "unstoppable", innermost="vfork|pause")
        self.assertEqual(self.report["missing"], [])
        self.assertTrue(any("vfork" in functions(group)[0] for group in self.report["groups"]))

    def test_reading_does_not_interrupt_system_calls(self):
        self.stack_of(SUBJECT, "epoll", innermost="epoll")
        self.assertEqual(self.stacks(self.job.name, "--samples=3", "--interval=0")["groups"][0]["samples"], 3)
        self.assertIsNone(self.job.process.poll())

    @needs("c++")
    def test_cxx_names(self):
        self.build("c++", "-g", "-O1", f"{HERE}/programs/names.cc", "-o", "built")
        group = self.stack_of("./built")
        self.assertEqual(functions(group)[2:], ["mesh::Grid<int>::relax", "drive", "main"])
        self.assertIn("lambda", functions(group)[1])
        self.assertEqual(group["frames"][1]["line"], line_of("names.cc", "lambda"))

    @needs("gfortran")
    def test_fortran_names(self):
        self.build("gfortran", "-g", f"{HERE}/programs/names.f90", "-o", "built")
        group = self.stack_of("./built")
        for function in "mix", "ocean::step", "drive", "model":
            self.assert_frame(group, function, "names.f90")

    @needs("gdb")
    def test_frames_agree_with_gdb(self):
        for action in "inlined", "in-handler":
            with self.subTest(action):
                ours = self.stack_of(SUBJECT, action, options=["--full"])["frames"]
                theirs = gdb_frames(self, self.job, self.report["processes"][0]["pid"])
                in_program = [(f["function"], f["line"]) for f in ours if f["module"] == SUBJECT and f["line"]]
                self.assertEqual([frame for frame in theirs if frame[0] in dict(in_program)], in_program)
                self.job.close()


class Refusals(Case):
    def refused(self, job):
        report = self.stacks(job.name, status=1)
        self.assertRegex(self.cti("ps", job.name).stdout, r"(?m)^ +1 .* subject$")
        self.assertEqual([group["ranks"] for group in report["groups"]], ["0"])
        (missing,) = report["missing"]
        self.assertEqual(missing["ranks"], "1")
        return missing["reason"]

    def test_ptrace_is_refused(self):
        job = self.start(*launcher(1, 2), SUBJECT, "undumpable", "1", ready=2)
        self.assertIn("PR_SET_DUMPABLE", self.refused(job))

    @needs("strace")
    def test_a_rank_under_strace(self):
        job = self.start(*launcher(1, 2), SUBJECT, ready=2)
        tracer = self.start("strace", "-p", str(self.stacks(job.name)["processes"][1]["pid"]))
        self.assertTrue(eventually(lambda: "attached" in tracer.stderr))
        self.assertIn("traced by strace", self.refused(job))
