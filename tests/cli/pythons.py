"""The interpreters to test with. SUITE_PATH has more directories to find them and py-spy in."""
import filecmp
import json
import os
import shutil
import subprocess
import unittest

from harness import Case

VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]


def installed(version):
    """Every build of that version. One that is free-threaded may go by the plain name too."""
    paths = (shutil.which(f"python{version}", path=place) for place in os.environ["PATH"].split(os.pathsep))
    return sorted({os.path.realpath(path) for path in paths
                   if path and not (os.path.exists(f"{path}t") and filecmp.cmp(path, f"{path}t"))})


def for_each_python(tests, names):
    """Makes a case from the class TESTS for each interpreter, among the module's NAMES."""
    for version in VERSIONS:
        for index, python in enumerate(installed(version) or [None]):
            name = f"Python{version.replace('.', '_')}{f'_{index}' if index else ''}"
            case = type(name, (tests, Case), {"python": python, "__module__": tests.__module__})
            names[name] = unittest.skipUnless(python, f"python{version} is not installed")(case)


def python_frames(entry):
    return [[frame["function"], frame["file"], frame["line"]]
            for frame in entry["frames"] if frame.get("language") == "python"]


def spied(case, pid, *before):
    """Each thread's frames by `py-spy dump`. BEFORE is a command that takes it to the host."""
    result = subprocess.run([*before, shutil.which("py-spy"), "dump", "--json", "--pid", str(pid)],
                            capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if result.returncode:
        case.skipTest(f"py-spy cannot read this Python: {result.stderr.splitlines()[0]}")
    return [[[frame["name"], frame["filename"], frame["line"]] for frame in thread["frames"]]
            for thread in json.loads(result.stdout)]
