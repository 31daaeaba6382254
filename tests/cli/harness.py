"""What the command's tests share."""
import functools
import glob
import json
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import unittest

HERE = os.path.dirname(os.path.abspath(__file__))
PREFIX = os.path.dirname(os.path.dirname(HERE))
CTI = f"{PREFIX}/bin/cti"
SUBJECT = f"{HERE}/subject"
PLUGIN = f"{HERE}/libplugin.so"
PATIENCE = 60
os.environ.setdefault("HOME", os.environ["SUITE_WORK"])
os.environ["PATH"] += os.pathsep + os.environ.get("SUITE_PATH", "/usr/bin")


@functools.lru_cache(None)
def ask_launcher(commands):
    script = f'cd "$SUITE_LAUNCHERS"; . ../defaults.sh; . "./$SUITE_LAUNCHER.sh"; {commands}'
    return subprocess.check_output(["sh", "-c", script], text=True).strip()


def launcher(nodes, per_node):
    """The start of a command line for that many ranks, by the launcher under test."""
    most = int(os.environ["SUITE_NODES"])
    if nodes > most:
        nodes, per_node = most, nodes * per_node // most
    return shlex.split(ask_launcher(f'echo "$launcher"; shape {nodes} {per_node}'))


def mpi_programs():
    """For each MPI that the launcher can start, its options and then our program."""
    lines = ask_launcher('echo "$mpi_programs"').replace("@rank-", f"{HERE}/subject-").splitlines()
    return [words for words in map(shlex.split, lines) if os.path.exists(words[-1])]


def needs(*programs):
    absent = [name for name in programs if not shutil.which(name)]
    return unittest.skipIf(absent, f"{' and '.join(absent)} is not installed")


def line_of(source, name):
    with open(f"{HERE}/programs/{source}") as file:
        return next(n for n, text in enumerate(file, 1) if re.search(rf"(/\*|!|//|#) {name}\b( \*/)?$", text))


def members(ranks):
    spans = (part.split("-") for part in ranks.split(",") if part)
    return {rank for span in spans for rank in range(int(span[0]), int(span[-1]) + 1)}


def functions(entry):
    return [frame["function"] for frame in entry["frames"]]


def eventually(condition, seconds=PATIENCE):
    """Returns the first true result, or else the last."""
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return result


def own_processes():
    """This user's, as {(where its /proc is, pid): name}. A run as root has a user to itself."""
    found = {}
    for path in glob.glob("/proc/[0-9]*/status") + glob.glob("/run/hosts/*/proc/[0-9]*/status"):
        try:
            with open(path, errors="replace") as file:
                fields = dict(line.rstrip("\n").split(":\t", 1) for line in file if ":\t" in line)
            is_ours = int(fields["Uid"].split()[0]) == os.getuid() and fields["State"][0] != "Z"
            with open(path.replace("status", "environ"), "rb") as file:
                in_test = path.startswith("/run") or b"SUITE_WORK=" in file.read()
            if is_ours and in_test:
                found[path.rsplit("/", 2)[0], int(fields["Pid"])] = fields["Name"]
        except (OSError, KeyError):
            pass
    return found


def own_files():
    patterns = ["/tmp/cti*", "/dev/shm/cti*", "/run/hosts/*/tmp/*", "/run/hosts/*/shm/*"]
    found = set()
    for path in (path for pattern in patterns for path in glob.glob(pattern)):
        try:
            if os.lstat(path).st_uid == os.getuid():
                found.add(path)
        except OSError:
            pass
    return found


class Running:
    """A command in the background, in a process group of its own."""

    def __init__(self, command, **options):
        self.errors = tempfile.TemporaryFile(dir=".")
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                        stderr=self.errors, start_new_session=True, **options)
        self.pid = self.process.pid
        self.name = f"pid:{self.pid}"
        self.stdout = ""

    @property
    def stderr(self):
        return os.pread(self.errors.fileno(), 1 << 24, 0).decode(errors="replace")

    def read_until(self, enough):
        deadline = time.monotonic() + PATIENCE
        while not enough():
            if not select.select([self.process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
                raise AssertionError(f"no more output after:\n{self.stdout}\n{self.stderr}")
            if not (more := os.read(self.process.stdout.fileno(), 65536)):
                return False
            self.stdout += more.decode(errors="replace")
        return True

    def expect(self, word, count):
        if not self.read_until(lambda: self.stdout.count(word) >= count):
            raise AssertionError(f"'{word}' did not come {count} times:\n{self.stdout}\n{self.stderr}")
        return self

    def finish(self):
        self.read_until(lambda: False)
        self.returncode = self.process.wait(PATIENCE)
        return self

    def close(self):
        if self.process.poll() is None:
            self.process.terminate()
            self.process.wait(PATIENCE)
        self.process.stdout.close()
        self.errors.close()


class Case(unittest.TestCase):
    """Each test has a directory of its own, and must leave no process and no file of ours."""

    maxDiff = None

    def setUp(self):
        os.chdir(tempfile.mkdtemp(dir=os.environ["SUITE_WORK"]))
        self.before = own_processes(), own_files()
        self.addCleanup(self.assert_nothing_left, PATIENCE / 4)

    def litter(self):
        processes = {key: name for key, name in own_processes().items() if key not in self.before[0]}
        return sorted(processes.items()) + sorted(own_files() - self.before[1])

    def assert_nothing_left(self, seconds=0):
        eventually(lambda: not self.litter(), seconds)
        self.assertEqual(self.litter(), [])

    def start(self, *command, ready=0, **options):
        job = Running(command, **options)
        self.addCleanup(job.close)
        return job.expect("ready", ready)

    def cti(self, *arguments, status=0, **options):
        options.setdefault("input", "")
        result = subprocess.run([CTI, *arguments], capture_output=True, text=True, errors="replace",
                                timeout=options.pop("timeout", PATIENCE), **options)
        if status is not None:
            self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def saved(self, path="report.json"):
        with open(path) as file:
            return json.load(file)

    def run_job(self, *arguments, status, **options):
        """Returns the report of `cti run`, and leaves what it printed in self.result."""
        self.result = self.cti("run", "--report", "report.json", *arguments, status=status, **options)
        return self.saved()

    def stacks(self, job, *options, status=0):
        return json.loads(self.cti("stacks", job, "--format=json", *options, status=status).stdout)

    def settled_stacks(self, job, innermost, *options):
        """Ranks say that they are ready just before they get to where they stay."""
        def settled():
            self.last = self.stacks(job, *options)
            return all(re.search(innermost, str(functions(group)[0])) for group in self.last["groups"])
        self.assertTrue(eventually(settled, PATIENCE / 4), self.last)
        return self.last

    def only_failure(self, report, **expected):
        self.assertEqual(len(report["failures"]), 1, json.dumps(report["failures"], indent=1))
        failure = report["failures"][0]
        self.assertEqual({key: failure[key] for key in expected}, expected)
        return failure

    def assert_frame(self, entry, function, source="subject.c"):
        """FUNCTION is on the stack, at the line that is marked with its name."""
        self.assertIn(function, functions(entry))
        frame = entry["frames"][functions(entry).index(function)]
        self.assertEqual((os.path.basename(frame["file"]), frame["line"]),
                         (source, line_of(source, function.split("::")[-1])))

    def signal_rank(self, job, rank, number):
        self.cti("signal", job, "--signal", signal.Signals(number).name, "--ranks", str(rank))

    def build(self, *command):
        subprocess.run(command, check=True, timeout=PATIENCE)
