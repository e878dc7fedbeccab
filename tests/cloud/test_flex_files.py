"""The files of the Flex template, as far as they can be tried without building the image."""

import argparse
import importlib
import json
import os
import platform
import re
import subprocess
import sys

import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from beam_ssj import InputError
from beam_ssj.runners.job_server_jar import BEAM_VERSION


@pytest.fixture
def launcher(templates, monkeypatch):
    monkeypatch.syspath_prepend(templates)
    return importlib.import_module("launcher")


@pytest.fixture
def metadata(launcher):
    return importlib.import_module("make_metadata").metadata()


@pytest.fixture
def parameters(metadata):
    return {parameter["name"]: parameter for parameter in metadata["parameters"]}


def test_build_hands_gcloud_the_metadata_that_the_image_prints(templates, folder, metadata):
    stand_ins = {
        "docker": f'[ "$1" != run ] || exec {sys.executable} {templates}/make_metadata.py',
        "gcloud": 'for last; do :; done\ncat "$last"',
    }
    for name, script in stand_ins.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    command = [templates / "build", "image", "gs://bucket/t.json"]
    environment = os.environ | {"PATH": f"{folder}:{os.defpath}"}
    assert json.loads(subprocess.check_output(command, env=environment)) == metadata


def test_the_metadata_describes_choices_and_serves_every_job(parameters):
    (measures,) = parameters["measure"]["regexes"]
    assert re.search(measures, "cosine") and not re.search(measures, "cosines")
    assert parameters["words"]["isOptional"]  # required by one job, and unknown to the others


def test_of_beams_options_only_those_for_s3_are_parameters(parameters):
    beams = PipelineOptions([]).get_all_options().keys()
    assert parameters.keys() & beams == {name for name in beams if name.startswith("s3_")}


def test_run_hands_gcloud_any_value_whole(templates, folder):
    (folder / "gcloud").write_text('#!/bin/sh\nfor last; do :; done\nprintf %s "$last"\n')
    (folder / "gcloud").chmod(0o755)
    given = ["delimiter=|", "text_field=a,b", "input=<0> <1>^.csv"]
    command = [templates / "run", "gs://bucket/t.json", "join", *given, "--region=r"]
    sent = subprocess.check_output(command, env={"PATH": f"{folder}:{os.defpath}"}, text=True)
    _, separator, listed = sent.split("^", 2)  # as `gcloud topic escaping` has it
    assert listed.split(separator) == ["job=join", *given]


def test_the_metadata_fits_the_schema_of_the_service(metadata, cloud_extra):
    from google.cloud.dataflow_v1beta3 import TemplateMetadata

    parsed = TemplateMetadata.from_json(json.dumps(metadata))
    assert parsed.name and parsed.parameters
    assert all(each.name and each.label and each.help_text for each in parsed.parameters)


@pytest.mark.parametrize(
    ("given", "typed"),
    [
        (["--with_text=true", "--skip_bad_records=false"], ["join", "--with_text"]),
        (["--job=preprocess", "--input=a 'b c'"], ["preprocess", "--input", "a", "b c"]),
        (["--text_field=a b,c", "--stopwords=", "--job="], ["join", "--text_field=a b,c"]),
        (["--s3_disable_ssl=true", "--s3_verify=x"], ["join", "--s3_disable_ssl", "--s3_verify=x"]),
        (["--job=dedup", "--update_index=true"], ["dedup", "--update"]),
        (
            ["--job=resolve", "--labels=a=b", "--known_pairs=p.csv"],
            ["resolve", "--label=a=b", "--labels=p.csv"],
        ),
        (["--labels=a=", "--no_use_public_ips"], ["join", "--labels=a=", "--no_use_public_ips"]),
    ],
)
def test_parameters_become_a_command_line(launcher, given, typed):
    assert launcher.command_line(given) == typed


def test_a_flag_that_takes_one_value_at_a_time_is_repeated(launcher, monkeypatch):
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", action="append", type=int)
    monkeypatch.setattr(launcher, "job_parser", lambda job: parser)
    assert parser.parse_args(launcher.command_line(["--size=1 2"])[1:]).size == [1, 2]


@pytest.mark.parametrize("parameter", ["--with_text=yes", "--input=it's.txt"])
def test_an_unreadable_parameter_is_refused(launcher, parameter):
    with pytest.raises(InputError, match=parameter.partition("=")[0]):
        launcher.command_line([parameter])


def test_the_image_starts_from_the_tested_beam(templates):
    assert f"_sdk:{BEAM_VERSION}\n" in (templates / "Dockerfile").read_text()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the image's kernels are for x86-64")
def test_after_the_warm_up_a_job_compiles_nothing(templates, texts, python, tmp_path, cloud_extra):
    settings = dict(
        re.findall(r"^(?:ARG|ENV) (\w+)=(.*)", (templates / "Dockerfile").read_text(), re.M)
    )
    variables = {
        "NUMBA_CPU_NAME": settings["CPU"],
        "NUMBA_CPU_FEATURES": settings["NUMBA_CPU_FEATURES"],
        "NUMBA_CACHE_DIR": str(tmp_path / "kernels"),
    }
    examples = templates.parents[1] / "examples"
    assert "compiling" in python(templates / "warm_up.py", examples, **variables).stderr
    join = (
        "-m",
        "beam_ssj.main",
        "--input=a.txt",
        "--format=keyed",
        "--num_shards=128",
        "--output=-",
    )
    warm = python(*join, **variables)
    assert "compiling" not in warm.stderr
    assert warm.stdout == python(*join).stdout
