"""Loaded into workers through PYTHONPATH, to see and delay their join tasks.

A task adds a line to `tasks` in the folder JOIN_PROBE, then waits while `hold` is there. The first
to find `fail` there removes it and raises, after it has given its matches.
"""

import os
import sys
import time
from pathlib import Path

if "JOIN_PROBE" in os.environ and ("WORKER_ID" in os.environ or "beam_ssj.main" in sys.orig_argv):
    from beam_ssj.join import task as join

    folder, matches = Path(os.environ["JOIN_PROBE"]), join.JoinTask.matches

    def probed(task):
        # Each of an engine's workers has a control service of its own.
        worker = "".join(os.environ.get("CONTROL_API_SERVICE_DESCRIPTOR", "embedded").split())
        with open(folder / "tasks", "a") as tasks:
            tasks.write(f"{worker}\t{os.getpid()}\t{join.__file__}\t{':'.join(sys.path)}\n")
        while (folder / "hold").exists():
            time.sleep(0.1)
        yield from matches(task)
        try:
            (folder / "fail").unlink()
        except FileNotFoundError:
            return
        raise OSError("this bundle fails once")

    join.JoinTask.matches = probed
