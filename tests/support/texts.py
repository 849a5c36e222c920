"""Reports and logs as people save them."""

UPSTREAM = """\
Collecting environment information...
PyTorch version: 2.5.1+cu124
Is debug build: No
CUDA used to build PyTorch: 12.4
ROCM used to build PyTorch: N/A

OS: Ubuntu 22.04.4 LTS (x86_64)
Clang version: Could not collect

Python version: 3.11.9 (64-bit runtime)
Is CUDA available: False
CUDA runtime version: 12.1.105
GPU models and configuration:
GPU 0: Tesla T4
GPU 1: Tesla T4

Nvidia driver version: 470.57.02
cuDNN version: Could not collect

CPU:
Model name: Xeon

Versions of relevant libraries:
[pip3] numpy==1.26.4
[pip3] torch==2.5.1
[pip3] torchvision==0.20.1
[conda] numpy                     1.26.4                   pypi_0    pypi
"""


def each_line(prefix):
    return lambda text: "".join(prefix.format(n=n) + line for n, line in enumerate(text.splitlines(True)))


def edited(*changes):
    text = UPSTREAM.replace("470.57.02", "570.86.10").replace("available: False", "available: True")
    for old, new in zip(changes[::2], changes[1::2]):
        assert old in text
        text = text.replace(old, new)
    return text
