"""Watching and reading leave a job's waits as they were."""
import errno
import os
import pathlib
import signal
import subprocess

from harness import CTI, SUBJECT, Case, eventually, functions


class Sampling(Case):
    def assert_sampled_at_rest(self, job):
        pid = self.settled_stacks(job, "epoll")["processes"][0]["pid"]

        def sleeps():
            return int(pathlib.Path(f"/proc/{pid}/status").read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])
        before = sleeps()
        (group,) = self.stacks(job, "--samples=30", "--interval=0.03")["groups"]
        self.assertEqual((group["samples"], functions(group)[-2:]), (30, ["act_timed_wait", "main"]))
        self.assertLess(sleeps() - before, 30)  # a stop and a new wait make two


class Waits(Sampling):
    def waiting(self, milliseconds):
        self.job = self.start(CTI, "run", "-n", "1", SUBJECT, "timed-wait", "0", str(milliseconds), ready=1)
        return self.settled_stacks(self.job.name, "epoll")["processes"][0]["pid"]

    def test_ignored_signals_neither_end_a_wait_nor_prolong_it_for_ever(self):
        self.job = self.start(CTI, "run", "-n", "1", SUBJECT, "timed-wait", "0", "3000", ready=1)
        # Not from its stacks, which on a busy machine can take longer than the wait.
        rank = os.pidfd_open(int(subprocess.check_output(["pgrep", "-n", "-u", str(os.getuid()), "-x", "subject"])))
        self.addCleanup(os.close, rank)

        def pester():
            try:
                for number in signal.SIGCHLD, signal.SIGWINCH, signal.SIGUSR1:
                    signal.pidfd_send_signal(rank, number)
            except ProcessLookupError:
                return True
        self.assertTrue(eventually(pester))
        self.assertEqual((self.job.finish().returncode, self.job.stderr), (0, ""))

    def test_a_handled_signal_still_ends_a_wait(self):
        for milliseconds in -1, 999000:
            pid = self.waiting(milliseconds)
            os.kill(pid, signal.SIGWINCH)
            os.kill(pid, signal.SIGUSR2)
            self.assertEqual(self.job.finish().returncode, errno.EINTR)

    def test_samples_do_not_renew_a_time_out(self):
        self.waiting(999000)
        self.assert_sampled_at_rest(self.job.name)


class Unwatched(Sampling):
    def test_samples_do_not_renew_a_time_out(self):
        self.build("cc", "-g", "-O0", "-D_GNU_SOURCE", f"-I{os.path.dirname(SUBJECT)}/programs",
                   f"{os.path.dirname(SUBJECT)}/programs/subject.c", "-o", "strace")  # a name that is left alone
        job = self.start(CTI, "run", "-n", "1", "./strace", "timed-wait", "0", "999000", ready=1)
        self.assert_sampled_at_rest(job.name)
