"""Times `cti gdb` against the same gdbs started by hand, on 32 ranks of a running job.

  gdb_times.py PREFIX local [PROGRAM]      on this machine
  gdb_times.py PREFIX slurm [PROGRAM]      on 4 nodes; run it on a login host, in a directory they can see

PREFIX is an installation or a build directory. PROGRAM must run until it is killed, and print a
line once it has started; the default is a small one that links MPICH. Fails if the prompt takes
more than 1.2 times as long as by hand, or if a print takes more than 50 ms.
"""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Iterator
from contextlib import contextmanager

RANKS, NODES, ROUNDS, PRINTS = 32, 4, 5, 40
SOURCE = """#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
    if (argc > 1) MPI_Init(&argc, &argv);
    puts("started"); fflush(stdout);
    for (;;) pause();
}"""


@contextmanager
def started(command: list[str]) -> Iterator[subprocess.Popen[str]]:
    """Each of these ends when its input does."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, bufsize=1) as process:
        try:
            yield process
        finally:
            process.communicate("", timeout=120)


def expect(process: subprocess.Popen[str], word: str, count: int) -> None:
    assert process.stdout
    while count > 0:
        line = process.stdout.readline()
        if not line:
            sys.exit(f"{process.args!r} ended before it had said '{word}'")
        count -= line.count(word)


def timed_answer(process: subprocess.Popen[str], command: str, word: str, count: int) -> float:
    start = time.perf_counter()
    print(command, file=process.stdin, flush=True)
    expect(process, word, count)
    return time.perf_counter() - start


def measure(cti: str, job: str, on_nodes: list[str], name: str) -> dict[str, list[float]]:
    by_hand = f"""exec 3<&0; for pid in $(pgrep -u "$(id -u)" -x {name}); do
        gdb -q -p "$pid" -ex 'echo UP\\n' <&3 & done; wait"""
    times: dict[str, list[float]] = {
        key: [] for key in ("gdbs by hand", "cti gdb", "first bt", "print, equal", "print, distinct")}
    for _ in range(ROUNDS):
        start = time.perf_counter()
        with started(on_nodes + ["sh", "-c", by_hand]) as gdbs:
            expect(gdbs, "UP", RANKS)
            times["gdbs by hand"].append(time.perf_counter() - start)
        start = time.perf_counter()
        with started([cti, "gdb", job, "-ex", "echo UP\\n"]) as ours:
            expect(ours, f"[0-{RANKS - 1}] UP", 1)
            times["cti gdb"].append(time.perf_counter() - start)
            times["first bt"].append(timed_answer(ours, "bt\necho UP\\n", "] UP", 1))
            for _ in range(PRINTS):
                times["print, equal"].append(timed_answer(ours, "print (int)optind", f"-{RANKS - 1}] $", 1))
                times["print, distinct"].append(timed_answer(ours, "print/d (long)$sp", "] $", RANKS))
    return times


def main(prefix: str, manager: str, given: str = "") -> int:
    cti = os.path.abspath(f"{prefix}/bin/cti")
    with tempfile.TemporaryDirectory(dir=".") as directory:
        name = f"subject{os.getpid()}"
        program = os.path.abspath(f"{directory}/{name}")
        if given:
            os.symlink(os.path.abspath(given), program)
        else:
            subprocess.run(["mpicc.mpich", "-g", "-x", "c", "-", "-o", program], input=SOURCE,
                           text=True, check=True)
        launcher = (["srun", "--time=10", f"-N{NODES}"] if manager == "slurm"
                    else [os.path.abspath(f"{prefix}/libexec/cti/cti-local")])
        with subprocess.Popen(launcher + ["-n", str(RANKS), program], stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL, text=True) as job:
            try:
                expect(job, "\n", RANKS)
                on_nodes = []
                if manager == "slurm":
                    number = subprocess.check_output(["squeue", "--me", "-ho%i", "-n", name], text=True)
                    on_nodes = ["srun", f"--jobid={number.strip()}", "--overlap", f"-N{NODES}", f"-n{NODES}"]
                times = measure(cti, f"pid:{job.pid}", on_nodes, name)
            finally:
                job.terminate()

    middle = {key: statistics.median(values) for key, values in times.items()}
    print(f"{'ms':16} {'median':>8} {'least':>8} {'most':>8}")
    for key, values in times.items():
        print(f"{key:16} {middle[key] * 1e3:8.1f} {min(values) * 1e3:8.1f} {max(values) * 1e3:8.1f}")
    ratio = middle["cti gdb"] / middle["gdbs by hand"]
    print(f"The first prompt takes {ratio:.2f} times as long as by hand.")
    return ratio > 1.2 or max(middle["print, equal"], middle["print, distinct"]) > 0.05


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4) or sys.argv[2] not in ("local", "slurm"):
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
