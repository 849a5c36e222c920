"""A package index on the loopback interface, and an environment that is set up to use it."""

import contextlib
import http.server
import io
import os
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

UV = Path(sys.executable).with_name("uv")


def files_of(name, version, source, requires=()):
    folder = f"{name}-{version}.dist-info"
    head = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        f"{name}/__init__.py": source,
        f"{folder}/METADATA": "\n".join(head + [f"Requires-Dist: {one}" for one in requires]) + "\n",
        f"{folder}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    return {**files, f"{folder}/RECORD": "".join(f"{path},,\n" for path in [*files, f"{folder}/RECORD"])}


class Index(http.server.ThreadingHTTPServer):
    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Pages)
        self.script = script  # the one that its environments run
        self.files = {}
        self.requests = []
        self.status = 200
        self.wants_password = False
        self.is_open = threading.Event()
        self.is_open.set()
        self.url = f"http://ada:s3cr3t@127.0.0.1:{self.server_port}/simple"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def publish(self, name, version, source="", requires=()):
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as wheel:
            for path, text in files_of(name, version, source, requires).items():
                wheel.writestr(path, text)
        self.files[f"{name}-{version}-py3-none-any.whl"] = data.getvalue()


class Pages(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.is_open.wait()
        name = self.path.strip("/").rpartition("/")[2]
        links = "".join(f'<a href="/{file}">{file}</a>' for file in self.server.files if file.startswith(f"{name}-"))
        body = self.server.files.get(name, links.encode())
        if self.server.wants_password and self.headers["Authorization"] != "Basic YWRhOnMzY3IzdA==":
            body = b""
        with contextlib.suppress(OSError):
            self.send_response(self.server.status if body else 404)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Environment:
    """A real virtual environment, with this Python's pip or with uv alone."""

    def __init__(self, folder, index, installer):
        self.folder, self.index = folder, index
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
        self.python = folder / "venv/bin/python"
        (self.site,) = folder.glob("venv/lib/*/site-packages")
        for name in ("tmp", "bin"):
            (folder / name).mkdir()
        if installer == "pip":
            for path in next(Path(sys.prefix).glob("lib/*/site-packages")).glob("pip*"):
                (self.site / path.name).symlink_to(path)
        elif installer == "uv":
            (folder / "bin/uv").symlink_to(UV)
        self.variables = {
            "PATH": f"{self.python.parent}:{folder}/bin",
            "HOME": str(folder),
            "TMPDIR": str(folder / "tmp"),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": index.url,
            "UV_DEFAULT_INDEX": index.url,
        }

    def install(self, *release):
        for path, text in files_of(*release).items():
            (self.site / path).parent.mkdir(exist_ok=True)
            (self.site / path).write_text(text)

    def run(self, *command):
        return subprocess.run(command, env=self.variables, cwd=self.folder, capture_output=True, text=True, timeout=90)

    def script(self, *flags):
        return self.run(self.python, self.index.script, "--ignore", "torch-missing", *flags)
