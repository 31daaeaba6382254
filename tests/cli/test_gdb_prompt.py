"""A person at the prompt of `cti gdb`, through tmux."""
import re
import shlex
import subprocess

from harness import CTI, Case, eventually, launcher, line_of, mpi_programs, needs


@needs("gdb", "tmux")
class Prompt(Case):
    def tmux(self, *arguments):
        return subprocess.run(["tmux", "-S", "socket", "-f", "/dev/null", *arguments], text=True,
                              capture_output=True).stdout

    def keys(self, *keys, then):
        """Waits for the screen to end in THEN, a pattern for what is above the prompt."""
        self.tmux("send-keys", *keys)
        def screen():
            return self.tmux("capture-pane", "-p", "-J").rstrip()
        pattern = re.compile(then + r".*\n\(cti [-0-9]+\)$")
        self.assertTrue(eventually(lambda: pattern.search(screen())), screen())

    def test_finding_an_off_by_one(self):
        *options, subject = mpi_programs()[0]
        command = [CTI, "gdb", "--", *launcher(2, 2), *options, subject.replace("subject-", "sum-")]
        self.tmux("new-session", "-d", "-x", "160", "-y", "100",
                  f"{shlex.join(command)}; echo $? >status")
        self.addCleanup(self.tmux, "kill-server")

        self.keys(then="4 ranks held before main")
        self.keys("break my_share if rank == 2", "Enter", then=r"\[0-3\] Breakpoint 1 at 0x\.\.\.")
        self.keys("continue", "Enter", then=r"\[2\] \d+\s+int first.*\n\[0-1,3\] \(still running")
        self.keys("focus 2", "Enter", then="focus 2")
        self.keys("next", "Enter", then=r"\[2\] \d+\s+int last")
        self.keys("Enter", then=r"\[2\] \d+\s+return add_up")
        self.keys("rint last", "C-a", "p", "Enter", then=r"\[2\] \$1 = 75")
        self.keys("Up", "Enter", then=r"\[2\] \$2 = 75")

        place = f"MPI_Allreduce, called from main at sum.c:{line_of('sum.c', 'reduce')}"
        self.keys("C-c", then=rf"\[0-1,3\] Stopped in P?{place}")
        self.keys("[0] print share", "Enter", then=r"\[0\] \$1 = 300")
        self.keys("[all] continue", "Enter", then=r"total 5025(.*\n)+.*exited normally")
        self.tmux("send-keys", "C-d")
        self.assertEqual(eventually(lambda: subprocess.getoutput("cat status 2>/dev/null")), "0")
