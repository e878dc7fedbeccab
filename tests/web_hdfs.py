"""A stand-in for a name node: the part of WebHDFS that Beam uses, over a local folder.

Like HDFS, it creates and renames nothing over a file, and renames only into a folder that exists.
"""

import json
import shutil
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit


def status_of(path, name=""):
    stat, is_folder = path.stat(), path.is_dir()
    return {
        "pathSuffix": name,
        "type": "DIRECTORY" if is_folder else "FILE",
        "length": 0 if is_folder else stat.st_size,
        "modificationTime": stat.st_mtime_ns // 10**6,
    }


class WebHdfs(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        path = self.local(unquote(url.path).removeprefix("/webhdfs/v1"))
        try:
            self.send(*getattr(self, self.query["op"].lower())(path))
        except (FileNotFoundError, NotADirectoryError):
            self.fail(404, "FileNotFoundException", f"File {url.path} does not exist.")
        except (FileExistsError, IsADirectoryError):
            self.fail(403, "FileAlreadyExistsException", f"{url.path} already exists")

    do_GET = do_PUT = do_DELETE = answer

    def local(self, path):
        return self.server.root / path.strip("/")

    def send(self, status, body, location=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(content)

    def fail(self, status, name, message):
        self.send(status, {"RemoteException": {"exception": name, "message": message}})

    def getfilestatus(self, path):
        return 200, {"FileStatus": status_of(path)}

    def liststatus(self, path):
        entries = [status_of(each, each.name) for each in sorted(path.iterdir())]
        return 200, {"FileStatuses": {"FileStatus": entries}}

    def open(self, path):
        start = int(self.query["offset"])
        return 200, path.read_bytes()[start : start + int(self.query["length"])]

    def create(self, path):
        if "data" not in self.query:
            return 307, b"", f"http://{self.headers['Host']}{self.path}&data=true"
        content = b""
        while size := int(self.rfile.readline(), 16):
            content += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
        return 201, b""

    def mkdirs(self, path):
        path.mkdir(parents=True, exist_ok=True)
        return 200, {"boolean": True}

    def rename(self, path):
        target = self.local(self.query["destination"])
        can_move = path.exists() and target.parent.is_dir() and not target.exists()
        return 200, {"boolean": can_move and bool(path.rename(target))}

    def delete(self, path):
        if exists := path.exists():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return 200, {"boolean": exists}

    def log_message(self, *_):
        pass
