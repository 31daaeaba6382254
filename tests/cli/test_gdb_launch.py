"""`cti gdb` under each launcher."""
import os
import shutil

from gdb_harness import DEBUGGEE, GdbCase, at
from harness import launcher, needs


@needs("gdb")
class Launch(GdbCase):
    def test_one_trace_for_sixteen_ranks(self):
        output = self.batch(["break main", "continue", "bt"], "--", *launcher(4, 4), DEBUGGEE)
        self.assertRegex(output, rf"(?m)^\[0-15\] #0  main \(argc=1, argv=0x\.\.\.\) at .*{at('main')}$")
        self.assertEqual(output.count("#0"), 1)
        self.assertNotIn("finished", output)

    def test_quitting_ends_a_script_with_its_program(self):
        self.batch(["break main", "continue"], "--", *launcher(2, 1), "bash", "-c", '"$@"; : >next', "script", DEBUGGEE)
        self.assertFalse(os.path.exists("next"))

    def test_a_gdb_that_the_nodes_lack_is_sent(self):
        ours = shutil.copy(shutil.which("gdb"), f"{os.environ['SUITE_HIDDEN']}/hidden-gdb")
        output = self.batch(["break work", "continue", "print round", "continue"], "--gdb", ours,
                            "--", *launcher(2, 1), DEBUGGEE)
        self.assertIn("[0-1] $1 = 0\n", output)
        # PALS kills the tools with the last rank, which can be before that rank's gdb has spoken.
        if not (os.environ["SUITE_LAUNCHER"] == "pals" and "The job has ended." in output):
            self.assertIn("[0-1] [Inferior 1 (process ...) exited normally]\n", output)
        self.assertEqual(output.count("finished"), 2)
