"""Help, mistakes, streams and statuses: what needs no failing job."""
import os
import pty
import re
import shutil
import subprocess

from harness import CTI, PREFIX, SUBJECT, Case


class Help(Case):
    def test_a_prefix_that_is_named_like_a_job_keeps_its_gate(self):
        for part in "bin", "lib", "libexec":
            shutil.copytree(f"{PREFIX}/{part}", f"cti-job-tools/{part}", symlinks=True)
        for _ in range(2):
            self.build("cti-job-tools/bin/cti", "run", "--strict", "-n", "1", "true")

    def test_an_exec_that_fails_at_its_very_end(self):
        with open("huge.c", "w") as file:
            file.write("char huge[1L << 46]; int main(void) { return 0; }")
        self.build("cc", "-mcmodel=large", "-fno-pie", "-no-pie", "huge.c", "-o", "huge")
        if subprocess.run("./huge").returncode == 0:
            self.skipTest("memory is overcommitted without limit")
        self.assertNotIn(self.cti("run", "-n", "2", "./huge", status=None, timeout=30).returncode, (0, 124))

    def test_every_option_is_in_the_manual_and_the_completion(self):
        with open(f"{PREFIX}/share/man/man1/cti.1") as file:
            manual = file.read().replace("\\-", "-")
        for command in re.findall(r"^  (\w+)  ", self.cti("--help").stdout, re.M)[:-1] + ["doctor"]:
            self.assertIn(command, self.complete(""))
            self.assertRegex(manual, rf"(?m)^\.SS .*cti {command}\b")
            usage = self.cti(command, "--help").stdout
            for option in set(re.findall(r"^ +(?:-\S, )?(--[a-z-]+)", usage, re.M)) - {"--usage"}:
                self.assertIn(option, manual)
                self.assertIn(option, self.complete(command, "--"))

    def complete(self, *words):
        script = (f'. {PREFIX}/share/bash-completion/completions/cti; COMP_WORDS=("$@"); '
                  'COMP_CWORD=$(($# - 1)); _cti; printf "%s\\n" "${COMPREPLY[@]}"')
        return subprocess.check_output(["bash", "-c", script, "-", CTI, *words], text=True).split()

    def test_formats_are_completed(self):
        self.assertEqual(self.complete("show", "--format", "f"), ["folded"])

    def test_mistakes_are_named(self):
        for arguments, status, words in [
            ([], 2, "Usage"), (["frob"], 2, "'frob'"), (["run"], 125, "nothing to run"),
            (["run", "--timeout", "soon", "-n", "1", "true"], 125, "'soon' is not a duration"),
            (["run", "-n", "0", "true"], 125, "'0'"), (["stacks", "--ranks", "3-"], 2, "'3-'"),
            (["stacks", "1", "2"], 2, "too many"), (["ps", "--format", "html"], 2, "text or json"),
            (["signal", "1"], 2, "--signal"), (["exec", "hostname"], 2, "after --"),
            (["stacks", "pid:999999999"], 1, "999999999"), (["show", "absent"], 1, "absent"),
        ]:
            with self.subTest(arguments):
                self.assertIn(words, self.cti(*arguments, status=status).stderr)


class Passing(Case):
    def test_success_is_silent_and_streams_pass(self):
        result = self.cti("run", "-n", "1", "sh", "-c", 'cat; echo "[$1][$2]" >&2', "-", "", "--full", input="in\n")
        self.assertEqual((result.stdout, result.stderr), ("in\n", "[][--full]\n"))

    def test_success_is_saved(self):
        report = self.run_job("-n", "3", "true", status=0)
        self.assertEqual((report["outcome"], report["ranks"], report["failures"]), ("success", 3, []))
        self.assertEqual([process["state"] for process in report["processes"]], ["exited"] * 3)

    def test_commands_that_cannot_run(self):
        self.assertIn("no-such-launcher", self.cti("run", "no-such-launcher", status=127).stderr)
        self.cti("run", "/etc/passwd", status=126)
        self.cti("run", "-n", "2", "no-such-program", status=127)

    def test_a_job_that_cannot_be_watched_runs_once(self):
        result = self.cti("run", "sh", "-c", "echo ran; exit 3", status=3)
        self.assertEqual((result.stdout, result.stderr.count("warning")), ("ran\n", 1))
        self.assertEqual(self.cti("run", "--strict", "sh", "-c", "echo ran", status=125).stdout, "")
        self.assertIn("timed out", self.cti("run", "--timeout=0.1", "sleep", "999", status=124).stderr)

    def test_options_can_be_preset(self):
        env = dict(os.environ, CTI_RUN_OPTIONS="--timeout 1h --report 'a %j %%.json'")
        self.cti("run", "--timeout", "0.1", "-n", "1", "sleep", "999", status=124, env=env)
        (name,) = os.listdir()
        self.assertEqual(name, f"a {self.saved(name)['job']} %.json")

    def test_a_report_that_cannot_be_saved_is_still_printed(self):
        result = self.cti("run", "--report", "/dev/full", "-n", "1", SUBJECT, "null", status=139)
        self.assertIn("not saved", result.stderr)
        self.assertIn("act_null", result.stderr)

    def on_terminal(self, **variables):
        ours, theirs = pty.openpty()
        subprocess.run([CTI, "run", "-n", "1", SUBJECT, "null"], stderr=theirs,
                       env=dict(os.environ, TERM="xterm", **variables))
        shown = os.read(ours, 65536)
        os.close(ours)
        os.close(theirs)
        return shown

    def test_colour_is_for_terminals(self):
        self.assertIn(b"\033[1;31m", self.on_terminal())
        self.assertNotIn(b"\033[1", self.on_terminal(NO_COLOR="1"))
        self.assertNotIn("\033", self.cti("run", "-n", "1", SUBJECT, "null", status=139).stderr)
