"""`cti gdb`, on local ranks."""
import os
import re
import signal

from gdb_harness import DEBUGGEE, GdbCase, at
from harness import CTI, eventually, members, needs


def status_of(pid, name):
    with open(f"/proc/{pid}/status") as file:
        return re.search(rf"^{name}:\s*(\S+)", file.read(), re.M)[1]


@needs("gdb")
class Launched(GdbCase):
    def test_what_folds_and_what_does_not(self):
        output = self.batch(["break work", "run", "info threads", "info inferiors", "[1] print mode",
                             "print &round", "next", "print parity", "print greeting", "print nothing"],
                            "-n", "4", "--", DEBUGGEE, status=1)
        self.assertRegex(output, r'\[0-3\] \* 1 .*\.\.\.\)? "debuggee" work ')
        self.assertRegex(output, r"\[0-3\] \* 1 process \.\.\. ")
        self.assertRegex(output, r'\[1\] \$1 = 0x[0-9a-f]+ ""')
        self.assertIn("[0-3] $ = (int *) 0x...\n", output)
        self.assertIn("[0,2] $ = 0\n[1,3] $ = 1\n", output)
        self.assertIn('[3] $ = "from process 3\\033[2J"', output)
        self.assertEqual(output.count('No symbol "nothing"'), 1)

    def test_a_breakpoint_has_one_number_on_all_ranks(self):
        output = self.batch(["focus 1", "break linger", "focus all", "break work", "tbreak main",
                             "delete 3", "continue"], "-n", "2", DEBUGGEE)
        self.assertIn("[0-1] Breakpoint 2, work", output)

    def test_ranks_stay_held_until_one_is_continued(self):
        session = self.drive("--ranks", "1", "-n", "2", "--", DEBUGGEE)
        self.assertNotIn("finished", session.type("print (int)getpid() > 0", "ranks").see("[1] held"))
        session.type("break work", "continue").see("[1] Breakpoint 1, work")
        session.see("finished")
        session.type("focus 0").see("rank 0 is not among those being debugged, 1")
        session.type("run").see("cannot be started again")

    def test_crashes_and_exits_while_others_block(self):
        session = self.drive("--patience", "0.2", "-n", "4", "--", DEBUGGEE, "mixed")
        session.type("continue").see("still running")
        session.see("[1] Program received signal SIGSEGV")
        session.see(at("crash"))
        session.see("[2] [Inferior 1 (process ...) exited with code 03]")
        session.type("interrupt").see(f"pause, called from linger at {at('linger')}")
        session.type("[1] continue", "ranks").see("[0,3] stopped\n[1-2] ended\n")
        session.see("[1] Program terminated with signal SIGSEGV")

    def test_a_script_with_blocks(self):
        script = "# x\r\nbreak work\r\n\r\ncommands\r\nif round == 0\r\necho in work\\n\r\nend\r\ncontinue\r\nend\r\nc"
        output = self.cti("gdb", "-n", "2", "--", DEBUGGEE, input=script).stdout
        self.assertEqual(members(",".join(re.findall(r"\[(.*)\] in work\n", output))), {0, 1})
        self.assertEqual(output.count("finished"), 2)

    def test_machine_interface(self):
        session = self.drive("--mi", "-n", "2", "--", DEBUGGEE, "loop")
        output = session.see("(cti)\n")
        output += session.type("1-exec-continue").see("[0-1] 1^running\n")
        session.expect("ready", 2)
        output += session.type("2-stack-list-frames").see("[0-1] 2^error,")
        output += session.type("[1] 3-exec-interrupt").see("[1] *stopped,")
        output += session.type("4-cti-focus 1", "5-data-evaluate-expression rank").see('[1] 5^done,value="1"\n')
        output += session.type("6-cti-ranks", "7-gdb-exit").see("7^exit\n")
        self.assertIn('[1] 6^done,state="stopped"\n[0] 6^done,state="running"\n', output)
        for line in output.splitlines():
            self.assertRegex(line, r"^(\[[-,0-9]+\] \d*[\^*=~&].*|\(cti\)|ready)$")
        self.assertEqual(session.finish().returncode, 0)

    def test_no_gdb(self):
        self.batch([], "--gdb", "absent-gdb", "-n", "2", "--", DEBUGGEE, status=1)
        self.assertRegex(self.result.stderr, "ranks 0-1 on .*: there is no absent-gdb there")
        self.batch([], "--gdb", "false", "-n", "3", "--", DEBUGGEE, status=1)
        self.assertRegex(self.result.stderr, "gdb exited with status 1")
        self.assertEqual(self.result.stdout, "")

    def test_mistakes(self):
        for arguments in (["-ex"], ["-n", "2"], ["812", "--", "true"], ["--ranks", "x"], ["-bx"]):
            self.assertIn("--help", self.cti("gdb", *arguments, status=2).stderr)
        self.assertIn("no rank 2", self.cti("gdb", "-r", "2", "-n", "2", DEBUGGEE, status=1).stderr)


@needs("gdb")
class Attached(GdbCase):
    def pids(self, session, ranks):
        output = session.type("print (int)getpid()").expect(" = ", ranks).expect("\n", ranks).stdout
        return [int(pid) for pid in re.findall(r"= (\d+)", output)]

    def test_interrupts_stop_ranks_that_block_signals_and_gdbs_at_work(self):
        job = self.looping_job(2)
        session = self.drive(job.name)
        session.see(", called from loop at debuggee.c:")
        pids = self.pids(session, 2)
        for command in ("continue", "print linger(0)"):
            session.type(command, "echo back\\n")
            self.assertTrue(eventually(lambda: all(status_of(pid, "State") == "S" for pid in pids)))
            session.process.send_signal(signal.SIGINT)
            session.see("[0-1] back")
        session.type("[0] shell touch reading; cat >/dev/null", "echo back\\n")
        self.assertTrue(eventually(lambda: os.path.exists("reading")))
        session.process.send_signal(signal.SIGINT)
        session.see("[0-1] back")
        session.type("quit").finish()
        self.assert_unharmed(job, 2)

    def test_no_breakpoint_outlives_the_command(self):
        job = self.looping_job(2)
        for victim in ("cti", "cti-gdb"):
            session = self.drive(job.name)
            session.see("Stopped")
            pids = self.pids(session, 2)
            session.type("break work if round < 0", "break puts", "continue &", "ranks").see("[0-1] running")
            helper = int(status_of(status_of(pids[0], "TracerPid"), "PPid"))
            os.kill(helper if victim == "cti-gdb" else session.process.pid, signal.SIGKILL)
            self.assertTrue(eventually(lambda: all(status_of(pid, "TracerPid") == "0" for pid in pids)))
        self.assert_unharmed(job, 2)

    def test_no_unfinished_call_outlives_the_command(self):
        job = self.looping_job(2)
        call = "call work(-3, greeting)"
        for ending in [], [call, "thread 2", call], ["detach"]:
            output = self.batch(["break work if round < 0", call, *ending], job.name, status=1)
            self.assertIn("stopped while in a function called from GDB", output)
        self.assert_unharmed(job, 2)

    def test_lost_ranks_are_named_and_the_rest_go_on(self):
        job = self.looping_job(4, "undumpable")
        session = self.drive(job.name)
        self.assertRegex(session.see("dumpable"), "rank 1 on .*: gdb cannot attach: .*not dumpable")
        pids = self.pids(session, 3)
        os.kill(int(status_of(pids[1], "TracerPid")), signal.SIGKILL)
        self.assertRegex(session.see("SIGKILL"), "rank 2 on .*: gdb died of SIGKILL")
        session.type("print rank % 3").see("[0,3] $2 = 0\n")
        self.assertEqual(session.type("quit").finish().returncode, 1)
        self.assert_unharmed(job, 4)

    def test_a_rank_that_is_killed_while_stopped(self):
        job = self.looping_job(1)
        session = self.drive(job.name)
        session.see("Stopped")
        os.kill(self.pids(session, 1)[0], signal.SIGKILL)
        session.see("[0] Program terminated with signal SIGKILL")
        self.assertEqual(job.finish().returncode, 128 + signal.SIGKILL)

    def test_cti_run_gives_way_and_takes_over_again(self):
        job = self.start(CTI, "run", "-n", "2", DEBUGGEE, "loop", ready=2)
        output = self.batch(["break work", "continue", "print mode", "print (int)getpid()"], job.name)
        self.assertIn('[0-1] $1 = 0x... "loop"\n', output)
        pid = int(output.split()[-1])
        self.assertTrue(eventually(lambda: status_of(pid, "TracerPid") != "0"))
        self.assert_unharmed(job, 2)
