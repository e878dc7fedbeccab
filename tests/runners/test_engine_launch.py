"""What happens before a JVM starts, with shell scripts in place of Java and Maven."""

import http.server
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from beam_ssj import InputError
from beam_ssj.native.threads import core_count
from beam_ssj.runners.job_server_jar import assembled_jar
from beam_ssj.runners.launch import pipeline_options

JOB = "--input", "in.txt", "--output", "out.tsv"
BUILDS = "/bin/mkdir server; echo $$ >server/job-server.jar"


@pytest.fixture
def install(tmp_path, folder, monkeypatch):
    """Puts a script on a PATH that has nothing else."""
    (folder / "in.txt").write_text("a\n")
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def install(name, script):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return install


def java(version):
    return f"echo 'openjdk version \"{version}\"' >&2"


@pytest.fixture
def closed_port():
    with socket.socket() as taken:
        taken.bind(("localhost", 0))
        yield taken.getsockname()[1]


def chosen(*flags, **overrides):
    return pipeline_options(flags, **overrides).get_all_options(retain_unknown_options=True)


@pytest.mark.parametrize("runner", ["FlinkRunner", "spark"])
def test_defaults_use_every_core_and_keep_the_workers(runner):
    options = chosen(runner=runner)
    assert options["parallelism"] == core_count()
    assert core_count() < options["beam_ssj_num_shards"] <= 2 * core_count()
    assert int(options["environment_cache_millis"]) > 0


def test_what_the_user_says_wins():
    flags = "--flink_version=2.2", "--parallelism=5", "--execution_mode_for_batch=PIPELINED"
    options = chosen("--runner=FlinkRunner", *flags, environment_cache_millis=0)
    names = "flink_version", "beam_ssj_num_shards", "execution_mode_for_batch"
    assert [options[name] for name in names] == ["2.2", 8, "PIPELINED"]
    assert options["environment_cache_millis"] == 0
    assert chosen(runner="spark", spark_master_url="local[7,3]")["parallelism"] == 7
    assert chosen(runner="spark", num_shards=3)["beam_ssj_num_shards"] == 3
    assert chosen("--beam_ssj_num_shards=4")["beam_ssj_num_shards"] == 4


def test_a_cluster_uses_a_worker_pool_unless_an_image_is_named():
    cluster = "--runner=SparkRunner", "--spark_master_url=yarn"
    assert chosen(*cluster)["environment_type"] == "EXTERNAL"
    assert chosen(*cluster, "--sdk_container_image=ours")["environment_type"] is None


def test_no_runner_and_direct_runner_download_no_prism():
    assert chosen()["runner"] == chosen("--runner=DirectRunner")["runner"] == "FnApiRunner"


@pytest.mark.parametrize(
    ("engine", "version", "complaint"),
    [
        ("Flink", None, "Flink needs Java"),
        ("Flink", "1.8.0_402", "Flink cannot use Java 8"),
        ("Spark", "25", "Spark cannot use Java 25"),
    ],
)
def test_no_usable_java(install, refused, engine, version, complaint):
    if version:
        install("java", java(version))
    assert complaint in (line := refused(*JOB, f"--runner={engine}Runner"))
    assert "put Java 17 on the PATH" in line


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--runner=FlinkRunner --flink_master=localhost:{}", "no Flink master answers"),
        ("--runner=SparkRunner --spark_master_url=spark://localhost:{}", "no Spark master answers"),
        ("--runner=SparkRunner --job_endpoint=localhost:{}", "no job server answers"),
        ("--runner=SparkRunner --spark_master_url=spark://localhost:x", "spark://HOST:PORT"),
        ("--runner=FlunkRunner", "unknown runner 'FlunkRunner'"),
        ("--runner=FlinkRunner --treshold=1", "did you mean --threshold?"),
    ],
)
def test_wrong_calls(install, refused, closed_port, flags, complaint):
    assert complaint in refused(*JOB, *flags.format(closed_port).split())


def test_a_failed_download(install, refused, tmp_path):
    class Absent(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        def log_message(self, *_):
            pass

    install("java", java("17.0.1"))
    with http.server.HTTPServer(("localhost", 0), Absent) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        jar = f"--flink_job_server_jar=http://localhost:{server.server_port}/server.jar"
        line = refused(*JOB, "--runner=FlinkRunner", jar, f"--jar_cache_dir={tmp_path}")
    assert "cannot get the job server's jar" in line
    assert "404" in line


def test_without_maven_beams_open_job_server_is_not_used(install, refused):
    install("java", java("17.0.1"))
    assert "put `mvn` on the PATH" in refused(*JOB, "--runner=FlinkRunner")


def test_a_failed_build_keeps_only_its_log_and_the_next_one_starts_afresh(install, tmp_path):
    install("mvn", f"{BUILDS}; echo no repository; exit 1")
    with pytest.raises(InputError, match="Maven could not build") as raised:
        assembled_jar("flink", "1.20")
    (log,) = (tmp_path / "cache" / "beam_ssj").iterdir()
    assert str(log) in str(raised.value)
    assert log.read_text() == "no repository\n"
    install("mvn", BUILDS)
    assert assembled_jar("flink", "1.20").exists()


def test_concurrent_builds_agree_and_later_runs_need_no_maven(install, tmp_path):
    with pytest.raises(InputError, match="put `mvn` on the PATH"):
        assembled_jar("spark", "3.5.0")
    os.mkfifo(meeting := tmp_path / "meeting")  # each build waits here for the other
    first = f"/bin/mkdir {tmp_path}/first"
    install("mvn", f"{BUILDS}; if {first}; then echo >{meeting}; else read x <{meeting}; fi")
    with ThreadPoolExecutor(2) as pool:
        (jar,) = set(pool.map(assembled_jar, ["spark"] * 2, ["3.5.0"] * 2))
    assert list((tmp_path / "cache" / "beam_ssj").iterdir()) == [jar.parent]
    (tmp_path / "bin" / "mvn").unlink()
    assert assembled_jar("spark", "3.5.0") == jar
