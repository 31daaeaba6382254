"""Languages whose run time uses SIGSEGV. SUITE_PATH has more directories to find them in."""
from harness import HERE, PLUGIN, Case, needs


class Runtimes(Case):
    def check(self, command, output):
        result = self.cti("run", "-n", "1", *command, timeout=180)
        self.assertEqual(result.stdout, output)
        self.assertNotIn("cti", result.stderr)
        report = self.run_job("-n", "1", *command, PLUGIN, status=None, timeout=180)
        self.assertNotEqual(self.result.returncode, 0)
        self.assert_frame(self.only_failure(report, signal="SIGSEGV", address="0x8"), "store", "plugin.c")

    @needs("java", "javac")
    def test_java(self):
        self.build("javac", "-d", ".", f"{HERE}/programs/Faults.java")
        self.check(["java", "-XX:-UsePerfData", "Faults"], "caught 20\n")

    @needs("julia")
    def test_julia(self):
        self.check(["julia", "--threads=3", f"{HERE}/programs/faults.jl"], "caught StackOverflowError\n")
