"""What a worker process is told when it starts. Beam sets this only inside its own launchers."""

import os
from typing import Any

from google.protobuf import json_format, text_format


def worker_environment(name: str, options: Any, control: Any, logging: Any) -> dict[str, str]:
    """Gives the variables that Beam's `sdk_worker_main` reads, and this process's own."""
    return os.environ | {
        "WORKER_ID": name,
        "PIPELINE_OPTIONS": json_format.MessageToJson(options),
        "CONTROL_API_SERVICE_DESCRIPTOR": text_format.MessageToString(control),
        "LOGGING_API_SERVICE_DESCRIPTOR": text_format.MessageToString(logging),
    }
