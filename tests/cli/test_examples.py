"""The programs in examples/, built against the installation as a tool would be."""
import os
import subprocess

from gdb_harness import DEBUGGEE, GdbCase
from harness import PATIENCE, PREFIX, launcher, needs

BUILD = f"{os.environ['SUITE_WORK']}/examples"


@needs("cmake", "cc")
class Examples(GdbCase):
    @classmethod
    def setUpClass(cls):
        # A sanitized library can be linked only into a program that is sanitized too.
        needed = subprocess.check_output(["ldd", f"{PREFIX}/lib/libcommontools_fe.so"], text=True)
        sanitize = " -fsanitize=address,undefined" if "libasan" in needed else ""
        for arguments in (["-S", f"{PREFIX}/tests/examples", "-B", BUILD, f"-DCMAKE_PREFIX_PATH={PREFIX}",
                           f"-DCMAKE_C_FLAGS=-Wall -Wextra -Werror{sanitize}"], ["--build", BUILD]):
            subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)

    def example(self, name, *arguments, status=0):
        result = subprocess.run([f"{BUILD}/{name}", *arguments], capture_output=True, text=True,
                                timeout=PATIENCE)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout

    def test_barrier(self):
        self.assertRegex(self.example("barrier", *launcher(1, 2)[1:], DEBUGGEE),
                         r"^\S+ holds 2 ranks.\nfinished\nfinished\n$")

    def test_attach(self):
        job = self.looping_job(2)
        self.assertRegex(self.example("attach", job.name), r"^(rank [01]: /.*/debuggee, pid \d+ on \S+\n){2}$")
        self.assert_unharmed(job, 2)

    def test_stage(self):
        job = self.looping_job(1)
        with open("library.c", "w") as library, open("tool.c", "w") as tool:
            library.write("int answer(void) { return 7; }")
            tool.write("""#include <unistd.h>
                int answer(void);
                int main(void) { return access("library.c", R_OK) ? 1 : answer(); }""")
        self.build("cc", "-shared", "-fPIC", "library.c", "-o", "libanswer.so")
        self.build("cc", "tool.c", "-o", "tool", "-L.", "-lanswer", "-Wl,-rpath,$ORIGIN")
        self.assertIn("on 1 nodes", self.example("stage", job.name, "./tool", "./library.c", status=7))

    def test_channel(self):
        output = self.example("hold", f"{BUILD}/look", *launcher(1, 2)[1:], DEBUGGEE)
        self.assertRegex(output, r"(  rank [01]: pid \d+, .*/debuggee\n){2}Releasing them.\nfinished")

    @needs("gdb")
    def test_gdb_stack(self):
        output = self.example("gdb_stack", *launcher(1, 3)[1:], DEBUGGEE)
        self.assertRegex(output, r"^ranks 0-2:\n#0 .*recvmsg")
        self.assertNotIn(" main (", output)
        self.assertEqual(output.count("finished"), 3)
