"""A Host that is made of data, and the reports that it leads to."""

import io
import json
import os
import stat
import types

import collect_env
from collect_env import Options, Result

SITE = "/venv/lib/python3.12/site-packages"


def on_windows(path):
    """Machines are written with Linux's paths. This is where Windows has the same thing."""
    path = path.replace("/lib/python3.12/", "/Lib/").replace("/venv/bin", "/venv/Scripts").replace("/usr/bin", "/Tools")
    return "C:" + path.replace("/", "\\") if path.startswith("/") else path


class DescribedHost(collect_env.Host):
    """`files` maps paths to contents, and `tools` maps command lines to outputs or Results.

    `torch` maps the child's stages to values or exceptions. It may be a function of the child's variables.
    """

    def __init__(self, files=(), tools=(), torch=(), packages=(), variables=(), warnings=(), locked=(), **attributes):
        super().__init__()
        self.files = {"/venv/pyvenv.cfg": "", "/venv/bin/python": "", **dict(files)}
        self.tools, self.torch, self.packages = dict(tools), torch, dict(packages)
        self.warnings, self.locked = dict(warnings), locked
        self.environ = {"PATH": "/venv/bin:/usr/bin", "HOME": "/home/mira", "USER": "mira", **dict(variables)}
        self.programs = {"/venv/bin/python", *(os.path.join("/usr/bin", line.split()[0]) for line in self.tools)}
        self.platform, self.machine, self.kernel, self.libc = "linux", "x86_64", "6.8.0-57-generic", "glibc 2.39"
        self.executable, self.prefix, self.base_prefix, self.path = "/venv/bin/python", "/venv", "/usr", [SITE]
        self.python_version = "3.12.3 (main, Feb  4 2025, 14:48:35) [GCC 13.3.0] (64-bit runtime)"
        self.cwd, self.name, self.user_id, self.user_site = "/proj", "node17", 1000, "/home/mira/.local/site"
        self.cpu_count, self.usable_cpus, self.shm = 8, 8, 64 << 20
        self.windows_facts, self.adapters, self.steps, self.children = {}, (), {}, []
        self.today = "2026-12-30"
        vars(self).update(attributes)
        if self.platform == "win32":
            self.move_to_windows(dict(variables))

    def move_to_windows(self, variables):
        self.files = {on_windows(path): content for path, content in self.files.items()}
        self.programs = {on_windows(path) + ".exe" for path in self.programs}
        self.environ = {"PATH": r"C:\venv\Scripts;C:\Tools", **variables}
        self.executable, self.path = on_windows(self.executable) + ".exe", list(map(on_windows, self.path))
        self.prefix, self.base_prefix, self.cwd = map(on_windows, (self.prefix, self.base_prefix, self.cwd))

    def execute(self, command, label, env, terms=None):
        line = " ".join(command).replace(".exe", "").replace("C:\\Tools\\", "")
        answer = self.tools.get(line, self.tools.get(line.replace("/usr/bin/", "", 1)))
        if answer is None:
            return Result(2, "Invalid combination of input arguments.", "", "exited with code 2", True)
        return answer if isinstance(answer, Result) else Result(0, answer)

    def child(self, job, env):
        stages = dict(self.torch(env) if callable(self.torch) else self.torch)
        stages = self.packages[job["package"]] if job["package"] else stages
        if job["step"]:
            outcome = self.steps.get(job["label"])
            stages = {"import": {}, "test": outcome(env) if callable(outcome) else outcome}
        self.children.append(job["label"])
        lines = []
        for stage, answer in stages.items():
            is_error = isinstance(answer, Exception)
            reply = {"error": f"{type(answer).__name__}: {answer}", "trace": ""} if is_error else {"value": answer}
            reply["files"] = [f"{SITE}/{module}/__init__.py" for module in getattr(answer, "through", ())]
            lines.append("@@" + json.dumps(dict(reply, stage=stage, warnings=self.warnings.get(stage, []))))
        return Result(0, "\n".join(lines))

    def open(self, path):
        if path not in self.files:
            raise FileNotFoundError(path)
        content = self.files[path]
        return io.BytesIO(content if isinstance(content, bytes) else content.encode())

    def listdir(self, path):
        start = path + self.paths.sep
        inside = [name[len(start) :] for name in [*self.files, *self.programs] if name.startswith(start)]
        return sorted({name.split(self.paths.sep)[0] for name in inside}) if path else []

    def sample_of(self, folder, most):
        return {name: self.is_folder(self.join(folder, name)) for name in self.listdir(folder)[:most]}

    def stat(self, path):
        if path in self.files:
            return types.SimpleNamespace(st_mode=stat.S_IFREG, st_size=len(self.files[path]), st_gid=110)
        return types.SimpleNamespace(st_mode=stat.S_IFDIR, st_size=0) if self.listdir(path) else None

    def is_gone(self, path):
        return not self.stat(path)

    def is_program(self, path):
        return path in self.programs

    def is_usable(self, path):
        return path not in self.locked

    def real(self, path):
        return path

    def capacity(self, path):
        return self.shm

    def scratch_folder(self, parent=""):
        return f"{parent or '/tmp'}/scratch"

    def hooked_module(self, name):
        return ""

    def windows(self):
        return self.windows_facts

    def display_adapters(self):
        return list(self.adapters) if self.platform == "win32" else []

    def registry(self, key, name):
        return self.windows_facts.get(name, "")


def combine(*parts):
    """One description from several. Later files, tools, stages and variables go on top of earlier ones."""
    whole = {}
    for key, value in (item for part in parts for item in part.items()):
        whole[key] = {**whole.get(key, {}), **value} if isinstance(value, dict) else value
    return whole


def raised_in(error, *modules):
    """An error whose traceback ran through these, the innermost last."""
    error.through = modules
    return error


def traceback(last_line, *modules, statement="work()"):
    """As Python prints one. A module of None is the user's own file. `statement` is that of the last frame."""
    paths = [f"{SITE}/{module}/__init__.py" if module else "/proj/train.py" for module in (None, *modules)]
    statements = ["work()"] * len(modules) + [statement]
    frames = "".join(f'  File "{path}", line 7, in <module>\n    {one}\n' for path, one in zip(paths, statements))
    return f"Traceback (most recent call last):\n{frames}{last_line}\n"


def examine(*parts, explain=None, is_unsafe=False, **options):
    """A step that fails its own check is a bug, unless the machine `is_unsafe`, with text that no command may hold."""
    host = DescribedHost(**combine(*parts))
    if explain is not None:
        known = collect_env.Circumstances(read_source=host.read)
        options["given_errors"] = collect_env.errors_of_saved_log(collect_env.Log().read([explain]), known)
    env = collect_env.collect(host, Options(**options))
    assert "internal error" not in collect_env.pretty_str(env)  # the script hides its bugs from users, not from tests
    assert bool(collect_env.Diagnosis(env).refused) == is_unsafe, collect_env.Diagnosis(env).refused
    return env


def findings_of(env):
    diagnosis = collect_env.Diagnosis(env)
    assert "internal error" not in str(diagnosis.findings)
    return {finding.id: finding for finding in diagnosis.findings}


def findings(*parts, **options):
    return findings_of(examine(*parts, **options))
