"""A missing name: both sides are named, the direction is never guessed, and a typo stays the user's own."""

import pytest
from described import combine, examine, findings, findings_of, traceback
from machines import dist, files, torch
from stacks import INSTALL, TORCH_PIN, package, project

from collect_env import NO_FAULT, is_slip, nearest, nearest_earlier, parse_report, pretty_str

SOURCE = """
from .layers import *
class Table:
    def concat(self, other): pass
class Client:
    def __init__(self, proxy=None): pass
class Config:
    rank: int = 8
def fetch(url): pass
"""
OWNER = dist("owner", "3.0", libraries={"owner/__init__.py": SOURCE, "owner/layers.py": "class Linear: pass"})
OWNER = combine(OWNER, {"packages": {"owner": {"import": {}, "package": "3.0"}}})
TRAIN = files({"/proj/train.py": "import owner"})
ERRORS = {
    "owner.gone": "ModuleNotFoundError: No module named 'owner.gone'",
    "owner.old": "ImportError: cannot import name 'old' from 'owner' (x.py)",
    "owner.older": "AttributeError: module 'owner' has no attribute 'older'",
    "Table.stack": "AttributeError: 'Table' object has no attribute 'stack'",
    "Client.__init__(proxies=)": "TypeError: Client.__init__() got an unexpected keyword argument 'proxies'",
    "fetch(resume=)": "TypeError: fetch() got an unexpected keyword argument 'resume'",
}


STATEMENTS = {
    "owner.gone": "import owner.gone",
    "owner.old": "from owner import (",
    "owner.older": "return owner.older(1)",
    "Client.__init__(proxies=)": "self.client = owner.Client(proxies=None)",
    "fetch(resume=)": "fetch(url, resume=True)",
}
PAIR = [torch(), OWNER, package("asker", "1.0", ["owner"])]


@pytest.mark.parametrize("wanted", STATEMENTS)
def test_a_name_in_a_packages_own_source_names_both_sides_and_gives_no_command(wanted):
    (found,) = findings(*PAIR, explain=traceback(ERRORS[wanted], "asker", statement=STATEMENTS[wanted])).values()
    assert (found.id, found.severity, found.command) == ("dependency-mismatch", "error", None)
    assert all(fact in found.message for fact in ("asker 1.0", "owner 3.0", wanted)) and "--online" in found.fix


@pytest.mark.parametrize(
    ("wanted", "statement"),
    [
        ("owner.older", "getattr(owner, config['type'])()"),
        ("Table.stack", "table.stack()"),
        ("Client.__init__(proxies=)", "built = kind(**arguments)"),
        ("fetch(resume=)", "callback(url, resume=True)"),
    ],
)
def test_what_the_user_may_have_chosen_is_no_finding(wanted, statement):
    env = examine(*PAIR, explain=traceback(ERRORS[wanted], "asker", statement=statement))
    assert findings_of(env) == {} and f"owner 3.0 has no {wanted}; --online can tell" in pretty_str(env)


@pytest.mark.parametrize(("source", "ids"), [("DEFAULTS = dict(proxies=None)", ["dependency-mismatch"]), ("", [])])
def test_a_keyword_that_is_handed_on_must_stand_in_the_askers_source(source, ids):
    asker = dist("asker", "1.0", ["owner"], {"asker/defaults.py": source})
    log = traceback(ERRORS["Client.__init__(proxies=)"], "asker", "asker", statement="Client(**self.options)")
    assert list(findings(*PAIR, asker, explain=log)) == ids


@pytest.mark.parametrize("wanted", ERRORS)
@pytest.mark.parametrize("through", [[], ["asker"]])
def test_a_broken_pin_on_the_owner_gives_its_command_and_is_an_error_only_on_proof(wanted, through):
    log = traceback(ERRORS[wanted], *through, statement=STATEMENTS.get(wanted, "table.stack()"))
    (found,) = findings(*PAIR, TRAIN, project("owner==2.1"), explain=log).values()
    assert found.command == f"python -m pip install owner==2.1 {TORCH_PIN}"
    assert found.severity == ("error" if through and wanted in STATEMENTS else "warning")


@pytest.mark.parametrize("wanted", ERRORS)
def test_a_lower_bound_that_holds_proves_nothing(wanted):
    log = traceback(ERRORS[wanted], statement=STATEMENTS.get(wanted, "table.stack()"))
    assert findings(*PAIR, TRAIN, project("owner>=0.1"), explain=log) == {}


@pytest.mark.parametrize(
    "log",
    [
        traceback("AttributeError: module 'owner' has no attribute 'Linaer'"),
        traceback("ImportError: cannot import name 'table' from 'owner' (x.py)"),
        traceback("ModuleNotFoundError: No module named 'owner.layer'"),
        traceback("AttributeError: 'Table' object has no attribute 'conact'"),
        traceback("TypeError: Client.__init__() got an unexpected keyword argument 'proxi'"),
        traceback("AttributeError: 'Table' object has no attribute 'price'").replace("work()", "table.price + 1"),
        traceback("torch._dynamo.exc.Error: AttributeError: module 'owner' has no attribute 'fetc'", "torch")
        + '\nfrom user code:\n   File "/proj/train.py", line 4, in f\n',
    ],
)
def test_a_slip_is_the_users_own_beside_a_broken_pin(log):
    env = examine(torch(), OWNER, TRAIN, project("owner==2.1"), explain=log)
    assert findings_of(env) == {} and NO_FAULT in pretty_str(env)


@pytest.mark.parametrize(
    ("own", "error"),
    [
        ("class Client: pass", "TypeError: Client.__init__() got an unexpected keyword argument 'other'"),
        ("import owner", "AttributeError: 'Table' object has no attribute 'unsqueeze'"),
    ],
)
def test_the_users_own_class_or_a_wrong_type_is_not_blamed_on_a_broken_pin(own, error):
    parts = [torch(), OWNER, project("owner==2.1"), files({"/proj/train.py": own})]
    assert findings(*parts, explain=traceback(error)) == {}


def test_the_errors_own_word_of_a_removal_beats_a_similar_name():
    error = "AttributeError: `np.asfarray` was removed in the NumPy 2.0 release. Did you mean: 'asarray'?"
    (found,) = findings(torch(), package("numpy", "2.4"), explain=traceback(error, "numpy")).values()
    assert found.command == 'python -m pip install "numpy<2.0"'


def test_a_keyword_that_the_user_typed_is_not_the_packages_that_handed_it_on():
    script = files({"/proj/train.py": "asker.connect(proxi=1)"})
    error = traceback("TypeError: Client.__init__() got an unexpected keyword argument 'proxi'", "asker")
    assert findings(*PAIR, script, explain=error) == {}


@pytest.mark.parametrize("name", ["shape", "items"])
def test_an_object_of_the_wrong_type_is_no_skew(name):
    error = traceback(f"AttributeError: 'Table' object has no attribute '{name}'", "asker")
    assert findings(*PAIR, explain=error) == {}


def test_a_keyword_of_a_saved_config():
    error = traceback("TypeError: Config.__init__() got an unexpected keyword argument 'layers'", "owner")
    loading = "from_pretrained".join(error.rsplit("<module>", 1))
    (found,) = findings(torch(), OWNER, TRAIN, explain=loading).values()
    assert found.message.startswith("A saved config asks owner 3.0") and found.command is None
    assert findings(torch(), OWNER, TRAIN, explain=error) == {}


@pytest.mark.parametrize(("method", "ids"), [("concat", ["dependency-mismatch"]), ("forward", [])])
def test_a_class_of_the_projects_that_extends_a_packages(method, ids):
    own = files({"/proj/nodes/mine.py": "class Mine(owner.Table): pass"})
    error = traceback(f"TypeError: Mine.{method}() got an unexpected keyword argument 'side'", "owner")
    error = f"self.{method}(side=1)".join(error.rsplit("work()", 1))
    assert list(findings(torch(), OWNER, own, explain=error)) == ids


@pytest.mark.parametrize("line", ["BatchNorm requires batch_size > 1", "Sampler requires owner == 2, got 3"])
def test_plain_words_are_no_bound(line):
    log = traceback(f"ValueError: {line}")
    assert findings(torch(), OWNER, explain=log) == findings_of(parse_report(log)) == {}


def test_an_unexplained_error_names_the_package_and_keeps_its_own_cure():
    log = traceback("RuntimeError: odd\nSome words.\nTry pip install owner[fast] first.", "asker", "owner")
    env = examine(*PAIR, explain=log)
    assert env.given_errors[0].text == "RuntimeError: odd Try pip install owner[fast] first."
    assert "raised in owner 3.0, in a call to asker 1.0" in pretty_str(env) and "owner==3.0" in env.pip_packages
    assert pretty_str(parse_report(pretty_str(env))) == pretty_str(env)


def test_a_row_whose_cure_is_installed_does_not_apply():
    error = traceback("Exception: data did not match any variant of untagged enum ModelWrapper at line 7")
    old = findings(torch(), dist("tokenizers", "0.19.1"), explain=error)
    assert old["dependency-mismatch"].command == f'python -m pip install "tokenizers>=0.20" {TORCH_PIN}'
    assert findings(torch(), dist("tokenizers", "0.22"), explain=error) == {}


@pytest.mark.parametrize(
    ("typed", "real", "expected"),
    [("Linaer", "Linear", True), ("zeroes", "zeros", True), ("append", "_append", False), ("bool8", "bool", False)],
)
def test_slips(typed, real, expected):
    assert is_slip(typed, real) == expected


@pytest.mark.parametrize("first", range(0, 60, 7))
@pytest.mark.parametrize("width", [8, 100])
def test_the_search_finds_the_nearest_in_few_reads(first, width):
    reads = []

    def has_it(release):
        reads.append(release)
        return None if int(release) > 75 else first <= int(release) < first + width

    assert nearest([str(number) for number in range(90)], has_it, 20) == str(first)
    assert len(reads) == len(set(reads)) <= 20


@pytest.mark.parametrize(
    ("name", "pins", "command"),
    [
        ("HfFolder", "", f'{INSTALL} "huggingface-hub<1" kernels transformers {TORCH_PIN}'),
        (
            "cached_download",
            "",
            f'{INSTALL} "huggingface-hub<0.26" transformers {TORCH_PIN} && python -m pip uninstall -y kernels',
        ),
        ("cached_download", "kernels>=0.5", None),
    ],
)
def test_a_party_is_removed_only_if_no_release_of_it_fits(name, pins, command):
    stack = [
        package("diffusers", "0.25.0"),
        dist("huggingface_hub", "2.8.0"),
        dist("kernels", "0.19", ["huggingface-hub>=2"]),
        dist("transformers", "5.0", ["huggingface-hub>=2", "kernels>=0.19"]),
    ]
    error = traceback(f"ImportError: cannot import name '{name}' from 'huggingface_hub' (x.py)", "diffusers")
    assert findings(torch(), *stack, project(pins), explain=error)["dependency-mismatch"].command == command


def test_a_copy_that_numpy_2_refuses_is_skew_only_in_a_package():
    error = "ValueError: Unable to avoid copy while creating an array as requested."
    stack = [torch(), dist("numpy", "2.4.6"), package("datasets", "2.14.4")]
    assert (
        findings(*stack, explain=traceback(error, "datasets"))["dependency-mismatch"].command == f'{INSTALL} "numpy<2"'
    )
    assert findings(*stack, explain=traceback(error)) == {}


@pytest.mark.parametrize(
    ("having", "expected", "most_reads"),
    [(range(30, 50), "4.19", 2), (range(35, 50), "4.14", 7), (range(3, 50), "5.26", 6), (range(5, 20), "5.23", 15)],
)
def test_a_name_that_went_with_a_major_release_takes_few_wheels(having, expected, most_reads):
    earlier = [f"{major}.{minor}" for major, count in ((5, 30), (4, 20)) for minor in reversed(range(count))]
    reads = set()

    def has_it(release):
        reads.add(release)
        return earlier.index(release) in having

    assert nearest_earlier(earlier, "5.30", has_it) == expected and len(reads) <= most_reads
