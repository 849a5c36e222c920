"""What must never be printed, and what the script must never do."""

import ast
import resource

import pytest
from described import DescribedHost, examine, findings_of, traceback
from machines import HEALTHY, WINDOWS, conda, dist, stages, torch, variables
from sandbox import SCRIPT, UUID, line_of, nvidia_smi_script

from collect_env import (
    ADDRESSES,
    OTHERS_HOMES,
    PRIVATE_TEXT,
    Result,
    json_report,
    markdown_report,
    parse_report,
    pretty_str,
    scrubbed,
)

FORMATS = [pretty_str, json_report, markdown_report]


def redacted(text, *parts):
    return examine(*parts, variables(TORCH_NOTE=text)).environment_variables["TORCH_NOTE"]


def in_an_error(text, *parts):
    env = examine(torch(), *parts, stages({"import": OSError(text)}))
    return env.torch_import[len("failed: OSError: ") :]


PRIVATE = {
    "/home/mira:/home/mira/lib": "~:~/lib",
    "/home/miranda/lib": "/home/<someone>/lib",
    "-L/home/mira/lib /mnt/c/Users/Mira K/x": "-L/home/<user>/lib /mnt/c/Users/<someone>/x",
    "/mnt/c/Users/Ada Example is full": "/mnt/c/Users/<someone> is full",
    r"C:\Users\ada van der berg\x": r"C:\Users\<someone>\x",
    "/scratch/mira/x /tmp/inductor_mira admiral": "/scratch/<user>/x /tmp/inductor_<user> admiral",
    "mira@node17 NODE17:29500 node170 node17.lab.example": "<user>@<host> <host>:29500 node170 <host>",
    "https://bot:p@ss/w0rd@pkg.example/simple": "https://<secret>@pkg.example/simple",
    "https://t0ken@pkg.example/": "https://<secret>@pkg.example/",
    "redis://:hunter2@cache:6379": "redis://<secret>@<host>:6379",
    "bot:hunter2@tcp(db)/runs": "<secret>@tcp(db)/runs",
    "https://pkg.example:8443/a?X-Amz-Signature=abc": "https://pkg.example:8443/a?<secret>",
    "https://conda.example/t/ab-12/main": "https://conda.example/t/<secret>/main",
    "hf_abcdefghijklmnopqrstuv password=x1": "<secret> password=<secret>",
    "glpat-ab_de-ghij-lmn_pqrst sk-proj-ab_de-ghij-lmn_pqrst": "<secret> <secret>",
    "Server=db;Uid=bot;Pwd={a;b};Port=1": "Server=db;Uid=bot;Pwd=<secret>;Port=1",
    "password='two words' x": "password='<secret>' x",
    "--api-key s3cr3tvalue123 --hf-token abc --port 80": "--api-key <secret> --hf-token <secret> --port 80",
    '{"user": "bot", "password": "a b"}': '{"user": "bot", "password": "<secret>"}',
    "password: hunter2": "password: <secret>",
    "Bearer abc.def": "Bearer <secret>",
    "Authorization: Basic Ym90": "Authorization: Basic <secret>",
    f"{UUID}00,GPU-5f3a,MIG-{UUID[4:]}01": "GPU-<uuid>,GPU-<uuid>,MIG-<uuid>",
    "CUDA_VISIBLE_DEVICES=GPU-5f3a9c01-77": "CUDA_VISIBLE_DEVICES=GPU-<uuid>",
    f"uuid {UUID[4:]}00": "uuid <uuid>",
    "Serial Number : 1324021045678": "Serial Number : <serial>",
    "socket 203.0.113.7<4411> and ('203.0.113.8', 29500)": "socket <host><4411> and ('<host>', 29500)",
    "failed to connect to 203.0.113.7": "failed to connect to <host>",
    "[2001:db8::7]:29500": "[<host>]:29500",
    "store at gpu9.lab.example:29500": "store at <host>:29500",
    "with url: /m.pt?X-Amz-Credential=ASIA1&X-Amz-Signature=abc (Caused": "with url: /m.pt?<secret> (Caused",
    "['python', 't.py', '--password', 'hunter2', '--lr', '1']": (
        "['python', 't.py', '--password', '<secret>', '--lr', '1']"
    ),
    "login failed, token: 9f8e7d6c5b4a": "login failed, token: <secret>",
    "b'Token eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhZGEifQ.c2ln'": "b'Token <secret>'",
    "user ada.lovelace@acme.example is": "user <email> is",
    "closed by peer [10.1.2.3]:43210": "closed by peer [<host>]:43210",
    "Pool(host='mlflow', port=443)": "Pool(host='<host>', port=443)",
    "connect to (gpu-b9, 29500).": "connect to (<host>, 29500).",
    "--master_addr gpu9 --rdzv-endpoint=gpu8:29400": "--master_addr <host> --rdzv-endpoint=<host>:29400",
    "host : gpu9": "host : <host>",
    "MYAPP_DBPASS=hunter2": "MYAPP_DBPASS=<secret>",
    "tcp://gpu9:29500": "tcp://<host>:29500",
    "https://mirror.corp.example/simple": "https://<host>/simple",
    "https://app.example/back#access=abc": "https://app.example/back#<secret>",
    "https://hooks.example/services/T0FAKE0/B0FAKE0/aB3dE": "https://hooks.example/services/<secret>/<secret>/<secret>",
    "https://api.example/bot123456:AAb/send": "https://api.example/<secret>/send",
    "with url: /hooks/123456789012/aB3dE (Caused": "with url: /hooks/<secret>/<secret> (Caused",
    "https://e0a1b2c3d4e5f6.live.example/": "https://<host>/",
    "Cookie: a=b1; sid=c2 was refused": "Cookie: <secret> was refused",
    "{'wandb_key': 'abcd', 'secret': b'efgh', 'pwd': 1234}": (
        "{'wandb_key': '<secret>', 'secret': b'<secret>', 'pwd': <secret>}"
    ),
    "[('x-api-key', 'abcd')]": "[('x-api-key', '<secret>')]",
    "auth_token: 'ab cd'": "auth_token: '<secret>'",
    "no route to 192.168.3.4 from ada@203.0.113.9": "no route to <host> from <someone>@<host>",
    "Socket(addr=[gpu9]:43120, remote=[gpu8]:29500)": "Socket(addr=[<host>]:43120, remote=[<host>]:29500)",
    "Error 111 connecting to queue:6379.": "Error 111 connecting to <host>:6379.",
    "mongo-a:27017: Connection refused": "<host>:27017: Connection refused",
    'connection to server at "db.acme.io" (203.0.113.7)': 'connection to server at "<host>" (<host>)',
    "ssh: connect to host bastion port 22": "ssh: connect to host <host> port 22",
    "Could not resolve host: gitlab": "Could not resolve host: <host>",
    "Could not connect to the endpoint https://s3.acme.io/": "Could not connect to the endpoint https://<host>/",
    "zelda@login:/data is full": "<someone>@<host>:/data is full",
    "Access denied for user 'zelda'@'office'": "Access denied for user '<someone>'@'<host>'",
    "rank 1 lost [203.0.113.7]:29500": "rank 1 lost [<host>]:29500",
    "my ip 203.0.113.7": "my ip <host>",
    "srun: error: gpu9: task 0: Killed": "srun: error: <host>: task 0: Killed",
    "rank 0 with PID 7 on node gpu9 exited": "rank 0 with PID 7 on node <host> exited",
    "gpu9:71:72 [0] NCCL WARN": "<host>:71:72 [0] NCCL WARN",
    "/tmp/torchinductor_zelda/a.so": "/tmp/torchinductor_<someone>/a.so",
}
HARMLESS = [
    "~/hf_transformers_finetune/bin/python",
    "/data/sk-learn-experiments-2024/pypi-mirror-of-the-whole-lab",
    "/data/GPU-A100/x GPU-4090 GPU-a100",
    "/opt/cudnn-9.24.0.43/lib and nvidia-cublas==13.1.1.3",
    "torch.nn.functional.py:12 c10::Error tokenizer=bert max_split_size_mb:1024",
    "shape (batch, 128), (2, 1024), torch.Size([3, 50257]) --max-tokens 512 bypass=1 unexpected token: banana",
    "expected (batch, 4096) or (N, 1024); needs nvidia-cublas-cu12@12.8.0.1 and nvidia-curand 10.3.0.86",
    "Invalid token: expected a number. Token is required (`token=True`). The option --api-key must be given",
    "(tokenizer.pad_token = tokenizer.eos_token) or {'pad_token': '[PAD]', 'eos_token': 'END'}",
    "Missing key: model.layers.0.weight, key='input_ids' in Wav2Vec2ForSequenceClassification",
    "https://huggingface.co/Qwen/Qwen2.5-7B/resolve/main/config.json https://models.example/v1/resnet50.pth",
    "undefined symbol: _ZN3c105ErrorC2ENS_14SourceLocationESs at 0x7f3a2b4c5d6e7f8a9b0c1d",
    "tcp://127.0.0.1:29500 tcp://localhost:1 https://download.pytorch.org/whl/cpu",
]


@pytest.mark.parametrize("text", PRIVATE)
def test_what_is_private_goes(text):
    assert (redacted(text), in_an_error(text)) == (PRIVATE[text], PRIVATE[text])


@pytest.mark.parametrize("pattern", PRIVATE_TEXT + ADDRESSES + OTHERS_HOMES, ids=lambda row: row.pattern[:30])
def test_each_pattern_has_an_example_that_needs_it(pattern):
    every = PRIVATE_TEXT + OTHERS_HOMES + ADDRESSES
    others = [row for row in every if row != pattern]
    assert any(scrubbed(text, every) != scrubbed(text, others) for text in PRIVATE)


@pytest.mark.parametrize("text", HARMLESS)
def test_nothing_else_goes(text):
    assert (redacted(text), in_an_error(text)) == (text, text)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("NCCL_COMM_ID", "node18.corp.example:1234", "<host>:1234"),
        ("VLLM_HOST_IP", "203.0.113.7", "<host>"),
        ("VLLM_MASTER_ADDR", "head, tail", "<host>, <host>"),
        ("TORCH_PEERS", "203.0.113.7,node18:29500", "<host>,<host>:29500"),
        ("VLLM_HOST_IP", "127.0.0.1", "127.0.0.1"),
        ("CUDNN_VERSION", "9.1.0.70", "9.1.0.70"),
        ("NCCL_IB_HCA", "mlx5_0:1,mlx5_1:1", "mlx5_0:1,mlx5_1:1"),
        ("NCCL_IB_ADDR_FAMILY", "AF_INET", "AF_INET"),
    ],
)
def test_addresses_in_variables(name, value, expected):
    assert examine(variables(**{name: value})).environment_variables == {name: expected}


@pytest.mark.parametrize(
    ("user", "name"),
    [
        ("mstorch", "mstorch"),
        ("20231234", "20231234"),
        (r"CORP\zelda", "zelda"),
        ("zelda@corp", "zelda"),
        ("old", "old"),
    ],
)
def test_users_of_any_name(user, name):
    assert name not in redacted(f"/scratch/{name}/x /tmp/torchinductor_{name}", variables(USER=user))


def test_a_host_that_is_called_like_a_package():
    assert redacted("on vllm-acme-prod-7d9f", {"name": "vllm-acme-prod-7d9f"}) == "on <host>"


@pytest.mark.parametrize("host", ["intel", "forge"])
def test_a_hosts_name_within_a_products_stays(host):
    records = conda("pytorch-2.2.2-cpu_0 conda-forge", "intel-openmp-2023.1-0 conda-forge", "numpy-2.0.1-0 conda-forge")
    env = examine(torch("2.2.2", installer="conda"), records, variables(TORCH_NOTE=f"me@{host}"), {"name": host})
    assert "intel-openmp 2023.1 0 conda-forge" in env.conda_packages
    assert (env.environment_variables, findings_of(env)) == ({"TORCH_NOTE": "<someone>@<host>"}, {})


def test_a_secret_of_eight_letters_that_an_error_quotes():
    assert in_an_error("refused hunter22", variables(DB_PASSWORD="hunter22")) == "refused <secret>"


def test_the_names_of_compared_files(box):
    for name, version in (("a", "1.0"), ("b", "2.0")):
        box.write(f"home/{name}.txt", f"PyTorch version: {version}\n")
    compared = box.run("--diff", box.root / "home/a.txt", box.root / "home/b.txt").stdout
    assert compared == "PyTorch version:\n  ~/a.txt: 1.0\n  ~/b.txt: 2.0\n"


def test_windows_spellings_of_home():
    profile = variables(USERPROFILE=r"C:\Users\Mira K", USERNAME="Mira K")
    assert (
        redacted(r"c:\users\mira k\a;C:/Users/Mira K/b;'C:\\Users\\Mira K\\c'", WINDOWS, profile) == r"~\a;~/b;'~\\c'"
    )


@pytest.mark.parametrize("name", ["ubuntu", "root", "torch", "nvidia", "cuda", "generic", "Xeon", "13", "lib", "ok"])
def test_a_name_changes_no_version(name):
    named = examine(HEALTHY, variables(USER=name, HOME=f"/home/{name}"), {"name": name})
    assert pretty_str(named) == pretty_str(examine(HEALTHY))


@pytest.mark.parametrize("render", FORMATS)
def test_reasons_and_tracebacks_are_redacted_too(render):
    failure = "cannot open /home/mira/x on node17 with key-0123456789"
    tools = {"tools": {"gcc --version": Result(1, failure, "", "failed", True)}}
    env = examine(
        torch(), stages({"import": OSError(failure)}), tools, variables(MY_TOKEN="key-0123456789"), verbose=True
    )
    assert "cannot open ~/x on <host> with <secret>" in env.missing["gcc_version"]
    assert not any(word in render(env) for word in ("mira", "node17", "0123456789"))


@pytest.mark.parametrize("render", FORMATS)
def test_no_redact_keeps_paths_but_never_a_secret_variable(render):
    secrets = variables(NVIDIA_NGC_KEY="k1", VLLM_API_KEY="k2", TORCH_HUB_TOKEN="k3", NCCL_PASSWORD="k4")
    report = render(examine(secrets, variables(TORCH_HOME="/home/mira/t"), no_redact=True))
    assert "/home/mira/t" in report
    assert not any(word in report for pair in secrets["variables"].items() for word in pair)


@pytest.mark.parametrize("flags", [[], ["--json"], ["--markdown"]])
def test_a_real_run_leaks_nothing(box, flags):
    box.variables.update(HOME=str(box.root), CUDA_VISIBLE_DEVICES=f"{UUID}00")
    box.tool("nvidia-smi", nvidia_smi_script(slices=1))
    box.torch("raise OSError(f'{__file__} on {os.uname().nodename}@example')")
    report = box.report("--verbose", *flags)
    assert "~/site/torch/__init__.py on <host>@example" in report
    assert str(box.root) not in report and UUID[4:12] not in report


@pytest.mark.parametrize("line_end", ["\n", "\r", "\x0b", "\x85", "\u2028", "\x1b[2K\r", "\x1b]0;title\x07\n"])
def test_foreign_text_forges_nothing(line_end):
    forged = f"1{line_end}Findings: none{line_end}::error::x ##[error]y"
    tools = {"tools": {"cmake --version": f"cmake version {forged}", "lscpu": f"Model name: {forged}"}}
    parts = torch(config=forged), stages({"xnnpack": forged}), dist("numpy", forged), variables(TORCH_X=forged), tools
    report = pretty_str(examine(*parts, verbose=True))
    assert line_of(report, "Findings") == "none"
    assert not any(mark in report for mark in ("::error::", "##[", "\x1b", "\r", "\x0b", "\x85", "\u2028"))


def test_nothing_is_written(box):
    box.torch("from . import helper; os.abort()")
    box.write("site/torch/helper.py", "")
    box.tool("gcc", "kill -ABRT $$")
    before, most = set(box.root.rglob("*")), resource.getrlimit(resource.RLIMIT_CORE)[1]
    report = box.report(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most)))
    assert report.count("SIGABRT") >= 2
    assert set(box.root.rglob("*")) == before


def test_no_network_and_no_shell(box):
    box.torch()
    audit = f"""
        import os, runpy, sys
        def watch(event, arguments):
            is_shell = event == "os.system" or (event == "subprocess.Popen" and "sh" in arguments[0][-2:])
            if is_shell or event.startswith("socket."):
                os.write(2, event.encode())
        sys.addaudithook(watch)
        runpy.run_path({str(SCRIPT)!r}, run_name="__main__")
        """
    assert line_of(box.report("--verbose", script=box.write("audit.py", audit)), "PyTorch import") == "ok"
    nodes = list(ast.walk(ast.parse(SCRIPT.read_text())))
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert not {name.split(".")[0] for name in imported} & {"socket", "ssl", "http", "urllib", "pwd", "platform"}


def test_no_call_that_takes_gpu_memory(box):
    box.torch(
        """
        class Watched(Namespace):
            def __getattr__(self, name):
                open("../asked", "a").write(name + " ")
                raise AttributeError(name)
        device = Namespace(name="NVIDIA H100", major=9, minor=0, total_memory=80 << 30)
        cuda = Watched(is_available=lambda: True, device_count=lambda: 2, get_device_properties=lambda index: device)
        __getattr__ = Watched().__getattr__
        """
    )
    assert line_of(box.report(), "GPU details") == "0-1: sm_90, 80 GiB"
    assert set((box.root / "asked").read_text().split()) == {"has_magma", "init", "nccl", "ones", "xpu"}


def test_no_tool_is_taken_from_the_working_directory():
    host = DescribedHost(**WINDOWS, **variables(PATH=r'.;;bin;"C:\My Tools"'))
    host.programs = {r".\gcc.exe", "gcc.exe", r"bin\gcc.exe", r"C:\proj\gcc.exe", r"C:\My Tools\cl.exe"}
    assert (host.which("gcc"), host.which("cl")) == ("", r"C:\My Tools\cl.exe")


@pytest.mark.parametrize("length", range(100, 200, 7))
def test_a_cut_never_parts_a_secret_from_its_label(length):
    error = f"ValueError: [{'(1, 2), ' * 200}'--password', 'hunter2', '{'o' * length}'] failed"
    for env in (examine(torch(), explain=traceback(error)), examine(torch(), stages({"import": ValueError(error)}))):
        assert "failed" in pretty_str(env) and "hunter2" not in json_report(env)


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("/home/zelda/a.py cannot write /scratch/zelda_runs", "zelda"),
        ("connect to (gpu-b9, 29500): gpu-b9 is down", "gpu-b9"),
        ("store at gpu9.lab.example:29500; ping gpu9", "gpu9"),
        ("password=hunter2 failed: hunter2 is wrong", "hunter2"),
        ("the service refused 0123456789abcdef0a1b2c3d4e5f", "0123456789"),
    ],
)
def test_what_was_recognised_once_goes_everywhere(text, private):
    assert private not in in_an_error(text)


def test_a_name_that_only_an_unquoted_line_of_the_log_gives_away(box):
    log = box.write("log", "loading /home/zelda/data\n" + traceback("OSError: /scratch/zelda/x is full"))
    for flag in ("--explain", "--from"):
        assert "OSError: /scratch/<someone>/x is full" in box.report(flag, log)


def test_a_packages_variables_show_only_what_is_plainly_harmless():
    values = {"APP_WORKERS": "4", "APP_MODE": "offline", "APP_DIR": "/data/runs", "APP_HOOK": "ntfy.example/topic"}
    env = examine(variables(**values, APP_USERNAME="zelda", TORCH_NOTE="by zelda"), package=["app"])
    hidden = {"APP_HOOK": "<hidden>", "APP_USERNAME": "<hidden>", "TORCH_NOTE": "by <someone>"}
    assert env.environment_variables == {**values, **hidden}


def test_a_compilers_platform_is_no_host():
    compiler = "x86_64-conda-linux-gnu-gcc"
    assert redacted(compiler, variables(HOST="x86_64-conda-linux-gnu")) == compiler


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("PWD", "/data/Tom & Jerry, (1)", "/data/Tom & Jerry, (1)/x.csv"),
        ("PWD", "/runs/9f8e7d6c5b4a39281706f5e4", "/runs/9f8e7d6c5b4a39281706f5e4/x.csv"),
        ("DBUS_SESSION_BUS_ADDRESS", "unix:path=/run/user/1000/bus", "asyncio/unix_events.py"),
        ("TOKENIZER_NAME", "bert-base-uncased", "no model bert-base-uncased"),
    ],
)
def test_a_variable_that_only_sounds_private_takes_nothing_from_an_error(name, value, text):
    assert in_an_error(text, variables(**{name: value})) == text


def test_a_password_in_pwd_goes():
    assert in_an_error("refused hunter2x", variables(PWD="hunter2x")) == "refused <secret>"


BODY = "Ab3dE5fG7hI9jK1lM3nO5pQ7rS9tU1vW3xY5z"


@pytest.mark.parametrize(
    "key",
    [
        *(f"{prefix}{BODY}" for prefix in ("", "gsk_", "wandb_v1_", "sk_live_", "ya29.", "xai-")),
        f"{BODY}\\n",
        f"Bearer\\t{BODY}\\r\\n",
        "Ab3dE5fG7hI9jK1/lM3nO5pQ7rS9/tU1vW3xY5zA",
        "/b3dE5fG7hI9jK1+lM3nO5pQ7rS9/tU1vW3xY5zA",
        "Ab3dE5fG7hI9jK1-lM3nO5_pQ7rS9-tU1vW3",
    ],
)
def test_a_key_goes_by_its_shape(key):
    assert "fG7hI9jK1" not in in_an_error(f"Illegal header value b'{key}'")


@pytest.mark.parametrize(
    "name",
    [
        "DPMSolverSDEScheduler",
        "ViTMAEForPreTraining",
        "XLMRobertaXLForCausalLM",
        "ResNeXt101_32X8D_Weights",
        "TheBloke/Mixtral-8x7B-Instruct-v0.1-GPTQ",
        "torch-2.14.1-cp311-cp311-manylinux_2_28_x86_64.whl",
        "runs/9f8e7d6c5b4a39281706f5e4/model.pt",
    ],
)
def test_a_name_is_no_key(name):
    assert in_an_error(f"'{name}' is odd") == f"'{name}' is odd"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            "Command 'mysql -u bot -phunter2 runs' returned 1",
            "Command 'mysql -u <hidden> <hidden> <hidden>' returned 1",
        ),
        ("Command '['curl', '-H', 'a: b', '/x']' timed out", "Command '['curl', '-H', '<hidden>', '/x']' timed out"),
        (
            "['python', 't.py', 'abc'] exits with return code = 1",
            "['python', 't.py', '<hidden>'] exits with return code = 1",
        ),
        ("cmdline: git clone mine stderr: it is gone", "cmdline: git <hidden> <hidden> stderr: it is gone"),
        ("Command 'A=b run --lr 1' died", "Command 'A=<hidden> run --lr 1' died"),
        ("Please run `pip install einops`", "Please run `pip install einops`"),
    ],
)
def test_a_command_that_an_error_quotes_shows_only_what_is_plainly_harmless(text, shown):
    assert in_an_error(text) == shown


@pytest.mark.parametrize(
    ("user", "error", "expected"),
    [
        ("ninja", "ModuleNotFoundError: No module named 'ninja'", "package-missing"),
        ("Rust", "RuntimeError: can't find Rust compiler", "toolchain-missing"),
        ("object", "OSError: libGL.so.1: cannot open shared object file", "library-missing"),
    ],
)
def test_a_user_who_is_called_like_a_word_of_the_error_is_removed_and_the_cause_stays(user, error, expected):
    log = traceback(error).replace("/proj", f"/scratch/{user}_runs")
    env = examine(torch(), variables(USER=user), explain=log)
    assert "/scratch/<user>_runs" in pretty_str(env) and f"{user}_runs" not in json_report(env)
    assert list(findings_of(env)) == list(findings_of(parse_report(json_report(env)))) == [expected]


def test_a_user_who_is_called_like_an_installed_package():
    assert (
        in_an_error("/scratch/ninja/a of ninja", dist("ninja", "1.0"), variables(USER="ninja"))
        == "/scratch/<user>/a of <user>"
    )


def test_a_private_value_is_not_saved_among_what_an_error_said():
    log = traceback("AttributeError: module 'torch' has no attribute 'hunter22'", statement="getattr(torch, name)")
    assert "hunter22" not in json_report(examine(torch(), variables(DB_PASSWORD="hunter22"), explain=log))
