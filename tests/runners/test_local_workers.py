import subprocess
import sys
import time

import psutil
from processes import listening_addresses, open_to_the_network


def test_worker_processes_print_nothing_of_their_own(run, refused, folder):
    (folder / "in.csv").write_text("id,text\n1,a\n2,a\n")
    job = "--input", "in.csv", "--output", "out.tsv", "--workers", 2
    outcome = run(*job)
    assert outcome.counters["pairs"] == 1
    assert outcome.stderr.count("\n") == 1 + len(outcome.counters)
    (folder / "in.csv").write_text("id,text\n1,a\n2,a,b\n")
    assert "in.csv, line 3" in refused(*job)


def test_workers_are_served_on_loopback_only(folder):
    (folder / "in.txt").write_text("a\na\n")
    job = "--input", "in.txt", "--output", "out.tsv", "--workers", "2"
    command, seen = (
        psutil.Popen([sys.executable, "-m", "beam_ssj.main", *job], stderr=subprocess.DEVNULL),
        set(),
    )
    while command.poll() is None:
        seen.update(listening_addresses(command))
        time.sleep(0.05)
    assert command.returncode == 0
    assert seen
    assert open_to_the_network(seen) == []
