"""The real Dataflow client, against a stand-in for the service's REST interface on loopback."""

import json
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

PAGE = "https://console.cloud.google.com/dataflow/jobs/us-central1/job-7?project=example-project"
CANCELLED = 5  # the client sends a state's number


class Service(BaseHTTPRequestHandler):
    def answer(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.command == "PUT":
            self.server.requested.append(body["requestedState"])
            self.server.state = self.server.state_after_cancel
        job = {"id": "job-7", "currentState": self.server.state}
        text = json.dumps({} if "/messages" in self.path else job).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.state, server.requested = "JOB_STATE_RUNNING", []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("state", ["CANCELLED", "CANCELLING"])
def test_ctrl_c_cancels_the_job_and_takes_no_file_from_it(state, service, folder, cloud_extra):
    service.state_after_cancel = f"JOB_STATE_{state}"
    (folder / "in.txt").write_text("a\n")
    (folder / "temp").mkdir()
    flags = (
        "--input in.txt --output out.tsv --runner=DataflowRunner --project=example-project "
        f"--region=us-central1 --temp_location={folder}/temp --sdk_container_image=image:1 "
        f"--no_auth --dataflow_endpoint=http://localhost:{service.server_port}"
    )
    fixed_run = "import secrets; secrets.token_hex = lambda size: 'run'"
    script = f"{fixed_run}; from beam_ssj.main import main; raise SystemExit(main())"
    command = [sys.executable, "-c", script, *flags.split()]
    (staging := folder / ".out.tsv.beam_ssj-run").mkdir()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            first = process.stderr.readline()
            assert first == f"beam-ssj: Dataflow job job-7 has started: {PAGE}\n"
            process.send_signal(signal.SIGINT)
            rest = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert (process.returncode, service.requested) == (130, [CANCELLED]), rest
    assert staging.exists() == ("staging folder stays" in rest) == (state == "CANCELLING")
