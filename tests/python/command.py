"""The built command, for tests that need a calendar, a web server or a container."""

import contextlib
import json
import math
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from support import PATIENCE

_BUILD = Path(os.environ["CASLOCK_TEST_BUILD"]).absolute()


class Command:
    """Runs `caslock` on an SQLite file in a folder."""

    def __init__(self, folder):
        self.folder = folder
        self.url = f"sqlite:{folder}/locks.db"
        self.env = {"CASLOCK_URL": self.url, "PATH": f"{_BUILD}/bin:/usr/bin:/bin"}

    def set_clock(self, time):
        """For later processes, SQLite's clock goes on from that time, in UTC."""
        shift = datetime.fromisoformat(time + "Z") - datetime.now(UTC)
        self.env |= {
            "LD_PRELOAD": str(_BUILD / "lib/libshifted_clock.so"),
            "CLOCK_SHIFT": str(math.ceil(shift.total_seconds())),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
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
