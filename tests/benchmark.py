"""Times whole processes against the fastest import of torch, against upstream's script, and at scale.

Run it on an idle Linux machine: PYTHONPATH=.:tests/support python tests/benchmark.py [ROUNDS [PART...]]
"""

import functools
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from real.checkouts import PROJECTS, check_out
from real.environments import CACHE, UV, Install, base, call, upstream_script
from sandbox import SCRIPT, Sandbox, nvidia_smi_script

# The floor for any script that really imports torch: no garbage collection, no teardown and no report.
FLOOR = "import gc, os; gc.disable(); import torch; os._exit(0)"
MIB = 1 << 20
# What --explain gets, a GB of each: these lines over and over, each time with a new number and a new word.
PROGRESS = "[rank0]: 2026-12-01 10:00:{0:02} step {0} loss 0.{0} val_error 0.{0} lr 3e-4 tokens/s 1{0}\n"
CAUGHT = 'Traceback (most recent call last):\n  File "/a/{1}.py", line {0}, in load\n    read()\nKeyError: {0}\n'
LOGS = {
    "progress": PROGRESS,
    "lines that sound like errors": "request {1} failed after {0} ms, since no worker was free to serve it\n",
    "a caught error in 100 lines": PROGRESS * 96 + CAUGHT,
    "nothing but tracebacks": CAUGHT,
    "JSON records": '{{"level": "error", "message": "ValueError: {1} failed at step {0}"}}\n',
    "tracebacks of many ranks": "".join(f"[rank{n}]: {line}" for line in CAUGHT.splitlines(True) for n in range(512)),
    "one line": "\x1b[32m{1} {0}%\x1b[0m ",
}
# A program for --run, which works for twenty seconds and prints 10 MB in each.
TALKER = """
import sys, time
for step in range(20000):
    until = time.process_time() + 0.001
    sys.stdout.write(("step 7 loss 0.25".ljust(49) + "\\n") * 200)
    while time.process_time() < until:
        pass
open("ended", "w").write(repr(time.time()))
"""
# What --from gets: a start, a part that repeats, and an end.
FILES = {
    "JSON of empty objects": ("[", "{},", "{}]"),
    "short quoted lines": ("> PyTorch version: 2.9.0\n> Is debug build: No\n> OS: Linux\n", "> ab\n", ""),
    "a log with an emoji and a report": ("\U0001f680\n", "step 7: loss 0.25\n", "PyTorch version: 2.9.0\n"),
}


def measure(command, **options):
    """Wall seconds, and the peak MiB of the largest process."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in (0, 1, 2), f"{command} exited with {process.returncode}"
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def samples_of(cases, rounds):
    """The cases take turns, so that a slow minute weighs on all alike. The first round only warms the caches."""
    samples = {name: [] for name in cases}
    for _ in range(rounds + 1):
        for name, case in cases.items():
            samples[name].append(case())
    return {name: rows[1:] for name, rows in samples.items()}


def line_for(name, rows):
    seconds, peak = map(statistics.median, zip(*rows))
    return f"{name:56} {seconds:6.2f} s {peak:5.0f} MiB"


def show(cases, rounds):
    for name, rows in samples_of(cases, rounds).items():
        print(line_for(name, rows), flush=True)


def install(name, folder, rounds):
    """Python compiles a script at every start, and a module only once. A share is the median over the rounds."""
    python = base(name) / "bin/python"
    # Not in this process, whose own peak memory every child would inherit.
    subprocess.check_call([python, "-m", "py_compile", shutil.copy(SCRIPT, folder)])
    commands = {"upstream": [upstream_script()], "file": [SCRIPT], "-m": ["-m", "collect_env"]}
    if name != "empty":
        commands = {"floor": ["-c", FLOOR], **commands}
    if name == "cuda":
        commands.update({f"{start} --no-import": [*commands[start], "--no-import"] for start in ("file", "-m")})
    cases = {case: lambda words=words: measure([python, *words], cwd=folder) for case, words in commands.items()}
    samples = samples_of(cases, rounds)
    for case, rows in samples.items():
        shares = [
            f"{statistics.median(mine[0] / its[0] for mine, its in zip(rows, samples[other])):5.2f} of {other}"
            for other in ("floor", "upstream")
            if other in samples
        ]
        print(line_for(f"{name}: {case}", rows), *shares, flush=True)


def installs(folder, rounds):
    for name in ("cpu", "cuda", "stack", "empty"):
        install(name, folder, rounds)


def real_work(folder, rounds):
    """Each run has caches of its own, so all are cold."""
    show({"--test on the CPU install": lambda: measure([base("cpu") / "bin/python", SCRIPT, "--test"])}, min(rounds, 3))


def in_sandbox(box, *arguments, **options):
    return measure([box.python, SCRIPT, *arguments], env=box.variables, cwd=box.work, **options)


def with_distributions(folder, count, has_torch):
    """Beside a torch, each one's requirements and files are read too. This one imports at once, and so hides none."""
    box = Sandbox(folder / f"distributions-{count}-{has_torch}")
    if has_torch:
        box.torch()
    box.tool("nvidia-smi", nvidia_smi_script(count=16, slices=7))
    for number in range(count):
        requires = "Requires-Dist: torch>=2\nRequires-Dist: package0>=1\n" * (number % 10 == 1)
        box.write(f"site/package{number}-1.0.dist-info/METADATA", f"Name: package{number}\nVersion: 1.0\n{requires}")
        box.write(f"site/package{number}-1.0.dist-info/RECORD", f"package{number}/module.py,sha256=x,1\n" * 50)
    return box


def scale(folder, rounds):
    cases = {}
    for has_torch, count in itertools.product((False, True), (0, 500, 5000)):
        name = f"{count:,} distributions, 16 GPUs of 7 MIG slices, {'a' if has_torch else 'no'} torch"
        cases[name] = functools.partial(in_sandbox, with_distributions(folder, count, has_torch))
    flood, hang = Sandbox(folder / "flood"), Sandbox(folder / "hang")
    for tool in ("gcc", "clang", "cmake", "lscpu", "nvcc", "nvidia-smi", "rocminfo"):
        flood.tool(tool, "/usr/bin/head -c 300000000 /dev/zero >&2; /usr/bin/yes ab")
        hang.tool(tool, "trap '' TERM; /bin/sleep 600")
    cases["seven tools that print 300 MB, then without end"] = lambda: in_sandbox(flood)
    cases["seven tools that hang, --timeout 1"] = lambda: in_sandbox(hang, "--timeout", "1")
    show(cases, min(rounds, 5))


def explain_from_a_pipe(box, lines, megabytes):
    """The writer repeats 10 MB, more than the script keeps, so that it is never the slower of the two."""
    write = (
        "import sys\nletters, block = str.maketrans('0123456789', 'ghijklmnop'), bytearray()\n"
        "while len(block) < 10**7:\n    n = len(block)\n"
        f"    block += {lines!r}.format(n, str(n).translate(letters)).encode()\n"
        f"for _ in range({megabytes // 10}):\n    sys.stdout.buffer.write(block)\n"
        "sys.stdout.buffer.write(b'OMP: Error #15')"
    )
    with subprocess.Popen([sys.executable, "-c", write], stdout=subprocess.PIPE) as writer:
        return in_sandbox(box, "--explain", "-", stdin=writer.stdout)


def logs(folder, _):
    box = Sandbox(folder / "logs")
    for name, lines in LOGS.items():
        print(line_for(f"--explain of {name}, 1 GB", [explain_from_a_pipe(box, lines, 1000)]), flush=True)


def talker(folder, rounds):
    """The time until the program ends, our own start included. The report comes after that."""
    box = Sandbox(folder / "talker")

    def until_it_ends(*start):
        began = time.time()
        peak = measure([*start, box.python, "-c", TALKER], env=box.variables, cwd=box.work)[1]
        return float((box.work / "ended").read_text()) - began, peak

    starts = {"alone": [], "under --run": [box.python, SCRIPT, "--run"]}
    cases = {f"a program that prints 10 MB a second, {name}": start for name, start in starts.items()}
    show({name: functools.partial(until_it_ends, *start) for name, start in cases.items()}, min(rounds, 3))


def online(folder, rounds):
    """A name that went two minor releases ago, and one that went some thirty ago. pip uses no cache."""
    it = Install("cpu", Path(tempfile.mkdtemp(dir=CACHE)))
    try:
        call(UV, "pip", "install", "--python", it.python, "httpx==0.29.0", "transformers==5.27.1")
        for code in ("import httpx; httpx.Client(proxies={})", "from transformers import HybridCache"):
            command = [it.python, SCRIPT, "--online", "--output", folder / "report", "--run", it.python, "-c", code]
            show({f"--online, {code}": lambda words=command: measure(words, cwd=folder)}, min(rounds, 1))
            assert "that was found to have it" in (folder / "report").read_text()
    finally:
        shutil.rmtree(it.folder)


def old_projects(folder, rounds):
    """--online dates the pins and has uv resolve the plan, with no cache."""
    for name in PROJECTS:
        it = Install("cpu", Path(tempfile.mkdtemp(dir=CACHE)))
        try:
            check_out(it, name)
            command = [it.python, SCRIPT, "--online", "--output", folder / "report", "--run", it.python, "main.py"]
            case = functools.partial(measure, command, env=it.variables, cwd=it.work)
            show({f"--online in an old project: {name}": case}, min(rounds, 1))
            assert "uv resolves" in (folder / "report").read_text()
        finally:
            shutil.rmtree(it.folder)


def large_project(folder, rounds):
    """The same failed import, in a bare folder and among 5,000 modules and a million files of data."""
    cases = {}
    for name, modules, data in (("a project of one file", 0, 0), ("5,000 modules and a million files", 5000, 10**6)):
        box = Sandbox(folder / f"project-{modules}")
        box.torch()
        (box.work / "data").mkdir()
        (box.work / "main.py").write_text("import einops\n" + "import part0.module0\n" * bool(modules))
        for number in range(modules):
            source = f"import part{(number + 1) // 50}.module{number + 1}\n" + "def work(x):\n    return x\n" * 100
            (box.work / f"part{number // 50}").mkdir(exist_ok=True)
            (box.work / f"part{number // 50}/module{number}.py").write_text(source)
        for number in range(data):
            os.mknod(box.work / "data" / f"{number}.jpg")
        cases[f"a missing module in {name}"] = functools.partial(in_sandbox, box, "--run", box.python, "main.py")
    show(cases, min(rounds, 5))


def records(folder, rounds):
    box = Sandbox(folder / "records")
    box.torch()
    report = json.loads(box.report("--json"))
    for count in (100, 1000):
        failing = [{"name": f"package{number}", "error": f"ImportError: no {number}"} for number in range(count)]
        report["env"]["extension_records"] = [dict(one, status="does not load", archs="sm_70") for one in failing]
        report["env"]["failures"] = [{"stage": "load", "subject": one["name"], "text": one["error"]} for one in failing]
        (box.work / "in").write_text(json.dumps(report))
        assert "extension-load-failed" in box.findings("--from", "in")
        show({f"--from {count:,} extensions that fail": lambda: in_sandbox(box, "--from", "in")}, min(rounds, 3))


def patterns(*_):
    """A pattern that backtracks shows as a fragment whose repeats take far longer than the others'."""
    from parsers import FRAGMENTS, parse_every_way  # last, since every child would inherit its memory

    seconds = {
        one: timeit.timeit(lambda it=one: parse_every_way(it * (150000 // len(it))), number=1) for one in FRAGMENTS
    }
    print(f"every parser on 150 kB of one fragment: median {statistics.median(seconds.values()):.2f} s")
    for one in sorted(seconds, key=seconds.get)[-3:]:
        print(f"  {one!r}: {seconds[one]:.2f} s")


def files(folder, rounds):
    box = Sandbox(folder / "files")
    for name, (start, middle, end) in FILES.items():
        for mebibytes in (6, 60):
            with open(box.work / "in", "w", encoding="utf-8") as file:
                file.writelines([start, *[middle * (MIB // len(middle))] * mebibytes, end])
            show({f"--from {name}, {mebibytes} MiB": lambda: in_sandbox(box, "--from", "in")}, min(rounds, 3))


def cluster(folder, rounds):
    python = base("cuda") / "bin/python"
    for kind, flags in (("json", ["--json"]), ("txt", [])):
        report = subprocess.check_output([python, SCRIPT, *flags], text=True)
        names = [f"{number}.{kind}" for number in range(10000)]
        for number, name in enumerate(names):
            (folder / name).write_text(report if number else report.replace("2.14.1", "2.14.0"))
        for count in (1000, 10000):
            command = [python, SCRIPT, "--diff", *names[:count]]
            show({f"--diff of {count:,} {kind} reports": lambda it=command: measure(it, cwd=folder)}, min(rounds, 3))


PARTS = [
    installs,
    real_work,
    scale,
    large_project,
    logs,
    talker,
    online,
    records,
    files,
    cluster,
    old_projects,
    patterns,
]


def main():
    rounds = int(sys.argv[1]) if sys.argv[1:] else 21
    env = json.loads(subprocess.check_output([sys.executable, SCRIPT, "--json"]))["env"]
    print(env["os"], env["python_version"], env["cpu_info"], sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        for part in PARTS:
            if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
                part(Path(folder), rounds)


if __name__ == "__main__":
    main()
