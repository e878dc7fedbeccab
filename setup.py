import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
REQUIREMENTS = (HERE / "requirements.txt").read_text().splitlines()
(VERSION,) = re.findall(r'__version__ = "(.*)"', (HERE / "beam_ssj/version.py").read_text("utf-8"))

setup(
    name="beam_ssj",
    version=VERSION,
    description="Similar sets and near-duplicate documents at any scale, on Apache Beam",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=find_packages(include=["beam_ssj", "beam_ssj.*"]),
    package_data={"beam_ssj": ["py.typed", "*.pyi"]},
    include_package_data=True,
    install_requires=[line for line in REQUIREMENTS if line and not line.startswith("#")],
    extras_require={
        "gcp": ["apache-beam[gcp]"],
        "aws": ["apache-beam[aws]"],
        "hf": ["huggingface_hub>=0.30"],
        "hadoop": ["apache-beam[hadoop]"],
        "test": ["openpyxl", "psutil", "pytest", "pytest-xdist"],
        "yaml": ["apache-beam[yaml]"],
        "test-cloud": ["apache-beam[gcp,aws,hadoop]", "moto[server]", "setuptools>=70.1"],
        "test-frames": ["datasets", "duckdb", "pandas", "polars"],
        "docs": ["mkdocs>=1.6,<2", "mkdocstrings[python]"],
        "lint": ["mypy==2.5.0", "ruff==0.17.8"],
    },
    entry_points={"console_scripts": ["beam-ssj = beam_ssj.main:main"]},
)
