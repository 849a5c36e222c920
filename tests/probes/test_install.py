"""What the report says of the install."""

from described import examine
from machines import dist, files, stages, torch
from stacks import CUDNN_WHEEL, OLD_SYMPY, PINNED, TORCH_PIN


def test_the_report_shows_what_really_loaded():
    env = examine(PINNED, CUDNN_WHEEL, stages({"mapped": ["/usr/lib/libcudnn.so.9", "/usr/lib/libc.so.6"]}))
    assert (
        env.torch_install
        == "one copy, by pip; requirements met, files intact; loaded from elsewhere: /usr/lib/libcudnn.so.9"
    )


def test_the_list_has_what_is_built_on_torch_and_what_a_finding_names():
    env = examine(OLD_SYMPY, dist("timm", "1.0", ["torch"]), dist("rich", "14"))
    assert env.pip_packages.split() == ["sympy==1.9", "timm==1.0", TORCH_PIN]
    assert env.distributions["rich"] == "14"


def test_the_install_line_claims_only_what_was_checked():
    assert examine(torch(requires=["triton"])).torch_install == "one copy, by pip; requirements met but for triton"
    assert examine(torch(installer="debian")).torch_install == "one copy, by debian"


def test_the_tools_that_torch_compile_needs():
    compiler = {"tools": {"g++ --version": "g++ (Ubuntu 13.3.0-6ubuntu2~24.04) 13.3.0\n"}}
    headers = files({"/usr/include/python3.12/Python.h": ""})
    assert examine(torch()).compile_tools == "g++ missing, Python.h missing, no triton"
    assert examine(torch(), compiler, headers, dist("triton", "3.8.0")).compile_tools == (
        "g++ 13.3.0, Python.h found, triton 3.8.0"
    )
