"""What the tests of `cti gdb` share."""
import os
import subprocess

from harness import CTI, HERE, Case, Running, launcher, line_of

DEBUGGEE = f"{HERE}/debuggee"


def at(name):
    return f"debuggee.c:{line_of('debuggee.c', name)}"


class Driven(Running):
    """`cti gdb`, reading commands from a pipe."""

    def __init__(self, *arguments):
        self.process = subprocess.Popen([CTI, "gdb", *arguments], stdin=subprocess.PIPE, bufsize=0,
                                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                        start_new_session=True)
        self.errors = open(os.devnull)
        self.stdout = ""

    def type(self, *commands):
        self.stdout = ""
        self.process.stdin.write("".join(f"{command}\n" for command in commands).encode())
        return self

    def see(self, text):
        return self.expect(text, 1).stdout

    def close(self):
        self.process.stdin.close()
        super().close()


class GdbCase(Case):
    def batch(self, commands, *arguments, status=0):
        words = [word for command in commands for word in ("-ex", command)]
        self.result = self.cti("gdb", "--batch", *words, *arguments, status=status)
        return self.result.stdout

    def drive(self, *arguments):
        session = Driven(*arguments)
        self.addCleanup(session.close)
        return session

    def looping_job(self, ranks, mode="loop", before=()):
        return self.start(*before, *launcher(1, ranks), DEBUGGEE, mode, ready=ranks)

    def assert_unharmed(self, job, ranks):
        """Each rank calls `work` and `puts` on its way out, where a breakpoint would kill it."""
        open("stop", "w").close()
        self.assertEqual((job.finish().returncode, job.stdout.count("finished")), (0, ranks), job.stderr)
