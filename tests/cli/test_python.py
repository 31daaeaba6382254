"""Python frames. What is right is what Python itself says: see programs/waits.py."""
import glob
import json
import unittest

from harness import CTI, HERE, Case, eventually, functions, launcher, line_of, needs
from pythons import for_each_python, installed, python_frames, spied

WAITS = f"{HERE}/programs/waits.py"
ASLEEP = "sleep|select"


def own_stacks():
    stacks = []
    for path in glob.glob("stack.*"):
        with open(path) as file:
            stacks.append(json.load(file))
    return stacks


def distinct(stacks):
    return sorted(set(map(json.dumps, stacks)))


class Frames:
    def groups(self, action, *options, threads=1, before=()):
        self.job = self.start(*before, *launcher(1, 1), self.python, WAITS, action, ready=threads)
        return self.settled_stacks(self.job.name, ASLEEP, *options)["groups"]

    def test_frames_are_in_their_place(self):
        group, = self.groups("mixed")
        self.assertEqual([python_frames(group)], own_stacks())
        names = functions(group)
        self.assertEqual(names[1:7], ["wait", "generator", "coroutine", "__init__", "größe", "比較"])
        self.assertIn("qsort", " ".join(filter(None, names[7:-2])))
        self.assertEqual(names[-2:], ["mixed", "<module>"])

        full, = self.stacks(self.job.name, "--full")["groups"]
        self.assertEqual([python_frames(full)], own_stacks())
        self.assertIn("Py_BytesMain", functions(full)[functions(full).index("<module>"):])

    def test_threads_and_forked_workers(self):
        groups = self.groups("family", "--threads", threads=4)
        self.assertEqual(sorted(map(python_frames, groups)), sorted(own_stacks()))

    def test_fork_from_a_thread_under_cti_run(self):
        groups = self.groups("fork_in_thread", "--threads", threads=3, before=[CTI, "run"])
        self.assertEqual(sorted(map(python_frames, groups)), sorted(own_stacks()))

    @needs("py-spy")
    def test_agrees_with_py_spy(self):
        groups = self.groups("workers", "--threads", threads=4)
        pids = {path.split(".")[1] for path in glob.glob("stack.*")}
        self.assertEqual(distinct(map(python_frames, groups)),
                         distinct(stack for pid in pids for stack in spied(self, pid)))

    def test_a_deep_stack_keeps_its_ends(self):
        group, = self.groups("deep")
        ours, (own,) = python_frames(group), own_stacks()
        self.assertEqual((ours[:50], ours[-50:]), (own[:50], own[-50:]))
        self.assertEqual(sum(frame.get("gap", False) for frame in group["frames"]), 1)

    def test_crashes(self):
        for action in "crash", "crash_with_handler":
            with self.subTest(action):
                report = self.run_job("-n", "1", self.python, WAITS, action, status=139)
                failure = self.only_failure(report, signal="SIGSEGV", address="0x10")
                self.assertIn(python_frames(failure), own_stacks())
                self.assertIn("libc", failure["frames"][0]["module"])

    def test_a_moving_thread_is_read_at_one_instant(self):
        job = self.start(*launcher(1, 1), self.python, WAITS, "busy", ready=1)
        groups = self.stacks(job.name, "--samples=100", "--interval=0.001")["groups"]
        callers = {line_of("waits.py", "busy left"): ["left"],
                   line_of("waits.py", "busy right"): ["right", "<lambda>", "left"]}
        stacks = [python_frames(group)[::-1] for group in groups]
        self.assertGreater(sum(len(stack) > 2 for stack in stacks), 1)
        for stack in filter(None, stacks):
            names = [name for name, _, _ in stack]
            self.assertEqual(names[:2], ["<module>", "busy"])
            self.assertEqual(names[2:], callers.get(stack[1][2], [])[:len(names) - 2])
        self.assertGreater(sum(group["samples"] for group in groups if python_frames(group)), 90)


for_each_python(Frames, globals())


class Unreadable(Case):
    def assert_native_with_note(self, note, *command):
        job = self.start(*launcher(1, 1), *command, ready=1)
        self.assertTrue(eventually(lambda: "pause" in self.cti("stacks", job.name).stdout))
        group, = self.stacks(job.name)["groups"]
        self.assertEqual(python_frames(group), [])
        self.assertIn("Py_BytesMain", functions(group))
        for name in "text", "folded", "html":
            self.assertIn(note, self.cti("stacks", job.name, "--format", name).stdout)

    def spoil(self, note, statement):
        """Runs STATEMENT in a Python that will never return to its own code."""
        self.assert_native_with_note(note, "/usr/bin/python3", "-c", f"""if True:
            import ctypes, os, sys
            libc = ctypes.CDLL(None)
            {statement}
            os.write(1, b"ready")
            libc.pause()""")

    @unittest.skipUnless(installed("3.9"), "python3.9 is not installed")
    def test_old_version(self):
        self.assert_native_with_note("this Python is older than 3.10", installed("3.9")[0], "-c",
                                     "import signal; print('ready', flush=True); signal.pause()")

    def test_future_version(self):
        self.spoil("this Python 3.99 is unknown",
                   "at = ctypes.addressof(ctypes.c_char.in_dll(libc, 'Py_Version')); "
                   "libc.mprotect(ctypes.c_void_p(at & -os.sysconf('SC_PAGESIZE')), 1, 7); "
                   "ctypes.memset(at + 2, 99, 1)")

    def test_damaged_code_object(self):
        self.spoil("Python frames could not all be read", "ctypes.memset(id(sys._getframe().f_code) + 8, 1, 8)")


class Collectives(Case):
    """The rules for cutting, on a library that has only NCCL's and Gloo's names."""

    def innermost(self, library, entry):
        self.build("c++", "-g", "-shared", "-fPIC", f"{HERE}/programs/collectives.cc", "-o", library)
        job = self.start(*launcher(1, 1), "/usr/bin/python3", "-c",
                         f"import ctypes; ctypes.CDLL('./{library}').{entry}()", ready=1)
        self.assertIn("poll_peers", functions(self.settled_stacks(job.name, "pause", "--full")["groups"][0]))
        return functions(self.stacks(job.name)["groups"][0])[0]

    def test_a_library_of_its_own(self):
        self.assertEqual(self.innermost("libnccl.so.2", "with_gloo"), "with_gloo")

    def test_linked_into_another(self):
        self.assertEqual(self.innermost("libmodel.so", "with_nccl"), "ncclAllReduce")
        self.assertEqual(self.innermost("libother.so", "with_gloo"), "gloo::barrier")
