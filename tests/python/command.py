"""The built command, for tests that need a calendar, a web server or a container."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from support import PATIENCE


class Command:
    """Runs `caslock` on an SQLite file in a folder."""

    def __init__(self, folder):
        self.folder = folder
        self.url = f"sqlite:{folder}/locks.db"
        built = Path(os.environ["CASLOCK_TEST_BUILD"], "bin").absolute()
        self.env = {"CASLOCK_URL": self.url, "PATH": f"{built}:/usr/bin:/bin", "TZ": "UTC"}

    def set_clock(self, time):
        """Each later process starts at that time, in UTC. SQLite's clock is the process's."""
        self.env |= {
            "LD_PRELOAD": "/usr/$LIB/faketime/libfaketimeMT.so.1",
            "FAKETIME": "@" + (time + ":00")[:19],
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    def run(self, command):
        """A list of words, or a line for the shell."""
        return subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def __call__(self, *words):
        return self.run(["caslock", *words])

    def json(self, *words):
        return json.loads(self(*words, "--json").stdout)

    @contextlib.contextmanager
    def started(self, command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **pipes) as child:
            try:
                yield child
            finally:
                child.kill()
