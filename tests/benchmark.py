"""Times whole processes against upstream's script, and at scale. Run it on an idle Linux machine:

python tests/benchmark.py [ROUNDS]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from real.environments import base, upstream_script
from sandbox import SCRIPT, Sandbox, nvidia_smi_script

# The floor for any script that really imports torch: no garbage collection, no teardown and no report.
FASTEST_IMPORT = "import gc, os; gc.disable(); import torch; os._exit(0)"


def measure(command, **options):
    """Wall seconds, and the peak MiB of the largest process."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in (0, 1), f"{command} exited with {process.returncode}"
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def medians(cases, rounds):
    """The cases take turns, so that a slow minute weighs on all alike. The first round only warms the caches."""
    samples = {name: [] for name in cases}
    for _ in range(rounds + 1):
        for name, case in cases.items():
            samples[name].append(case())
    return {name: [statistics.median(column) for column in zip(*rows[1:])] for name, rows in samples.items()}


def against_upstream(name, folder, rounds):
    """Python compiles a script at every start, and a module only once."""
    python = base(name) / "bin/python"
    # Not in this process, whose own peak memory every child would inherit.
    subprocess.check_call([python, "-m", "py_compile", shutil.copy(SCRIPT, folder)])
    commands = {"upstream": [upstream_script()], "file": [SCRIPT], "-m": ["-m", "collect_env"]}
    if name != "empty":
        commands.update({f"{start} --no-import": [*commands[start], "--no-import"] for start in ("file", "-m")})
        commands.update({"import torch": ["-c", "import torch"], "fastest import": ["-c", FASTEST_IMPORT]})
    cases = {case: lambda words=words: measure([python, *words], cwd=folder) for case, words in commands.items()}
    results = medians(cases, rounds)
    for case, (seconds, peak) in results.items():
        share = seconds / results["upstream"][0]
        print(f"{name:6} {case:17} {seconds:6.2f} s {share:6.3f} of upstream {peak:5.0f} MiB")


def in_sandbox(box, *arguments):
    return measure([box.python, SCRIPT, *arguments], env=box.variables, cwd=box.work)


def at_scale(folder, rounds):
    boxes = {name: Sandbox(folder / str(number)) for number, name in enumerate(("plain", "large", "flood", "hang"))}
    boxes["plain"].tool("nvidia-smi", nvidia_smi_script(count=1))
    boxes["large"].tool("nvidia-smi", nvidia_smi_script(count=16, slices=7))
    for number in range(5000):
        boxes["large"].write(f"site/package{number}-1.0.dist-info/METADATA", f"Name: package{number}\nVersion: 1.0\n")
    for tool in ("gcc", "clang", "cmake", "lscpu", "nvcc", "nvidia-smi", "rocminfo"):
        boxes["flood"].tool(tool, "/usr/bin/head -c 300000000 /dev/zero >&2; /usr/bin/yes ab")
        boxes["hang"].tool(tool, "trap '' TERM; /bin/sleep 600")
    cases = {
        "one GPU, no packages": lambda: in_sandbox(boxes["plain"]),
        "5,000 distributions, 16 GPUs with 7 MIG slices": lambda: in_sandbox(boxes["large"]),
        "seven tools that print 300 MB, then without end": lambda: in_sandbox(boxes["flood"]),
        "seven tools that hang, --timeout 1": lambda: in_sandbox(boxes["hang"], "--timeout", "1"),
    }
    for case, (seconds, peak) in medians(cases, rounds).items():
        print(f"{case:52} {seconds:6.2f} s {peak:5.0f} MiB")


def cluster(folder, rounds):
    python = base("cuda") / "bin/python"
    for kind, flags in (("json", ["--json"]), ("txt", [])):
        report = subprocess.check_output([python, SCRIPT, *flags], text=True)
        names = [f"{number}.{kind}" for number in range(10000)]
        for number, name in enumerate(names):
            (folder / name).write_text(report if number else report.replace("2.14.1", "2.14.0"))
        cases = {
            n: lambda some=names[:n]: measure([python, SCRIPT, "--diff", *some], cwd=folder) for n in (1000, 10000)
        }
        for count, (seconds, peak) in medians(cases, rounds).items():
            print(f"{f'--diff of {count:,} {kind} reports':52} {seconds:6.2f} s {peak:5.0f} MiB")


def main():
    rounds = int(sys.argv[1]) if sys.argv[1:] else 21
    env = json.loads(subprocess.check_output([sys.executable, SCRIPT, "--json"]))["env"]
    print(env["os"], env["python_version"], env["cpu_info"], sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("cpu", "cuda", "empty"):
            against_upstream(name, folder, rounds)
        at_scale(Path(folder), min(rounds, 5))
        cluster(Path(folder), min(rounds, 3))


if __name__ == "__main__":
    main()
