"""Standalone clusters from runners/*/cluster, whose workers have only the installed wheel."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

import psutil
import pytest
from apache_beam.utils.subprocess_server import pick_port
from processes import listening_addresses, open_to_the_network
from stream_oracle import Post, arrivals, decided, random_posts

pytestmark = pytest.mark.engines

REPOSITORY = Path(__file__).parents[3]


class Cluster(NamedTuple):
    engine: str
    home: Path
    web_port: int
    flags: list

    def ask(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.web_port}/{path}") as answer:
            return json.load(answer)

    def states(self):
        """Of the jobs that the master has seen, oldest first."""
        seen = self.ask({"Flink": "jobs/overview", "Spark": "json/"}[self.engine])
        jobs = seen["jobs"] if "jobs" in seen else seen["completedapps"] + seen["activeapps"]
        jobs.sort(key=lambda job: job.get("start-time") or job["starttime"])
        return [job["state"] for job in jobs]

    @contextlib.contextmanager
    def one_worker_killed(self):
        """Another like it takes its place afterwards."""
        number = self.home / f"{self.engine.lower()}-run" / "worker1.pid"
        worker = psutil.Process(int(number.read_text()))
        command, settings = worker.cmdline(), {"cwd": worker.cwd(), "env": worker.environ()}
        os.killpg(worker.pid, signal.SIGKILL)
        yield
        successor = subprocess.Popen(
            command, start_new_session=True, stdout=DEVNULL, stderr=DEVNULL, **settings
        )
        number.write_text(str(successor.pid))
        threading.Thread(target=successor.wait, daemon=True).start()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """Installing takes a minute, which CLUSTER_HOME saves from one run to the next."""
    return Path(os.environ.get("CLUSTER_HOME") or tmp_path_factory.mktemp("cluster"))


@pytest.fixture(scope="module")
def cluster(engine, home, shared_probe):
    script = REPOSITORY / "runners" / engine.lower() / "cluster"
    ports = dict(zip(("WEB_PORT", "MASTER_PORT", "POOL_PORT"), pick_port(0, 0, 0), strict=True))
    settings = {name: str(value) for name, value in (ports | {"CLUSTER_HOME": home}).items()}
    settings["PYTHON"] = sys.executable
    environment = os.environ | settings | shared_probe.environment
    flags = subprocess.check_output([script, "start"], env=environment, text=True).split()
    try:
        yield Cluster(engine, home, ports["WEB_PORT"], flags)
    finally:
        subprocess.run([script, "stop"], env=environment, check=True)
    assert str(home) not in subprocess.check_output(["ps", "-A", "-ww", "-o", "args="], text=True)


@pytest.fixture
def job(data):
    plays = data / "shakespeare/preprocessed.txt"
    return "--input", plays, "--format", "keyed", "--num_shards", 4


@pytest.fixture
def local(job, run):
    counters = run(*job, "--output", "local.tsv").counters
    assert counters["pairs"] == 248_218
    return counters


def test_both_workers_join(cluster, job, local, run, folder, probe):
    assert run(*job, "--output", "out.tsv", *cluster.flags).counters == local
    assert (folder / "out.tsv").read_bytes() == (folder / "local.tsv").read_bytes()
    assert len(probe.workers()) == 2
    for task in probe.tasks():
        assert Path(task.module).is_relative_to(cluster.home / "workers")
        assert str(REPOSITORY) not in task.import_path


def test_a_job_listens_on_loopback_and_ctrl_c_cancels_it(
    cluster, job, start, folder, probe, wait_until
):
    probe.hold.touch()
    command = start(*job, "--output", "out.tsv", *cluster.flags)
    command.wait_until(probe.tasks)
    assert cluster.states()[-1] == "RUNNING"
    files = (cluster.home / f"{cluster.engine.lower()}-run").glob("*.pid")
    for number in command.process.pid, *(int(file.read_text()) for file in files):
        assert open_to_the_network(listening_addresses(psutil.Process(number))) == []
    os.killpg(command.process.pid, signal.SIGINT)
    assert command.finish() == (130, ["beam-ssj: interrupted"])
    wait_until(lambda: cluster.states()[-1] != "RUNNING", seconds=20)
    probe.hold.unlink()
    wait_until(lambda: cluster.states()[-1] != "CANCELLING")
    assert os.listdir(folder) == []


def test_a_missing_worker_pool_gets_one_line(cluster, job, refused):
    with socket.socket() as reserved:  # bound, so that no service of the job takes the port
        reserved.bind(("127.0.0.1", 0))
        elsewhere = f"--environment_config=127.0.0.1:{reserved.getsockname()[1]}"
        line = refused(*job, "--output", "out.tsv", *cluster.flags, elsewhere)
    assert "python -m beam_ssj.runners.worker_pool" in line


@pytest.mark.parametrize("call", ["join --method lsh --output o.tsv", "dedup --output o.txt"])
def test_a_lost_worker_and_a_failed_bundle_lose_and_double_no_row(
    call, cluster, job, run, start, folder, probe
):
    *call, output = call.split()
    assert run(*call, f"local-{output}", *job).counters["documents"]
    probe.hold.touch()
    probe.fail.touch()
    command = start(*call, output, *job, *cluster.flags)
    command.wait_until(probe.tasks)
    with cluster.one_worker_killed():
        probe.hold.unlink()
        status, lines = command.finish()
    assert status == 0, lines
    assert not probe.fail.exists()
    assert (folder / output).read_bytes() == (folder / f"local-{output}").read_bytes()
    assert sorted(os.listdir(folder)) == [f"local-{output}", output]


def test_a_stream_outlives_a_killed_worker(cluster, folder, wait_until):
    if cluster.engine != "Flink":
        pytest.skip("Beam's Spark runner has no state in streams")
    # A worker that an earlier test killed must be back, or the job would use only the other.
    wait_until(lambda: cluster.ask("overview")["taskmanagers"] == 2)
    # Most rows are in the last millisecond of a tick, where a timer has the least time to spare.
    posts = [post._replace(time=round(post.time + 0.099, 3)) for post in random_posts(0, 600, 200)]
    steps, (kept, removed) = list(arrivals(posts, 0, steps=9)), decided(posts, 20.1)
    script = Path(__file__).with_name("stream_job.py")
    flags = *cluster.flags, "--checkpointing_interval=1000"
    job = subprocess.Popen([sys.executable, script, folder, *flags], start_new_session=True)

    def feed(numbers):
        for number in numbers:
            rows, watermark = [post._asdict() for post in steps[number][0]], steps[number][1]
            Path("next").write_text(json.dumps([rows, 1000 if watermark is None else watermark]))
            Path("next").rename(f"step-{number}.json")

    def written(name):
        """The job's sink writes again what it wrote after the last checkpoint."""
        assert job.poll() is None
        lines = Path(name).read_text().split("\n")[:-1] if Path(name).exists() else []
        rows = map(json.loads, lines)
        return {
            Post(**row | {"time": time}) if name == "kept" else (time, *row[:2])
            for time, row in rows
        }

    def checkpoints():
        newest = max(cluster.ask("jobs/overview")["jobs"], key=lambda each: each["start-time"])
        return cluster.ask(f"jobs/{newest['jid']}/checkpoints")["counts"]

    try:
        feed(range(4))
        wait_until(
            lambda: written("kept") >= {post for post in kept if post.time < steps[3][1] - 1}
        )
        before = checkpoints()["completed"]
        wait_until(lambda: checkpoints()["completed"] > before + 1)
        with cluster.one_worker_killed():
            feed(range(4, 9))
        wait_until(lambda: len(written("kept") | written("removed")) >= len({*kept, *removed}))
        assert checkpoints()["restored"] > 0
        assert (sorted(written("kept")), written("removed")) == (kept, set(removed))
    finally:
        job.send_signal(signal.SIGINT)  # which cancels it on the cluster
        with contextlib.suppress(subprocess.TimeoutExpired):
            job.wait(20)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)
