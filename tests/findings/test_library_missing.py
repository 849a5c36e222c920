"""library-missing: where it is raised, and where it must not be."""

import pytest
from checks import Broken
from described import SITE, findings, raised_in
from machines import WINDOWS, dist, dll, files, linked, stages, torch
from stacks import INSTALL, package

ID = "library-missing"
GL_FAILS = raised_in(ImportError("libGL.so.1: cannot open shared object file"), "cv2")
DLL_ERROR = OSError(r'[WinError 126] Nicht gefunden. Error loading "C:\venv\Lib\site-packages\torch\lib\fbgemm.dll"')
DLLS = {"torch/lib/fbgemm.dll": dll("asmjit.dll", "api-ms-win-crt-heap-l1-1-0.dll", "KERNEL32.dll")}
SYSTEM32 = files({"/Windows/System32/kernel32.dll": ""})
BROKEN = {
    "a wheel off the loader's path": Broken(
        [
            torch(libraries={"torch/lib/libtorch.so": linked(["libfast.so.2"])}),
            dist("fast", "2", libraries={"fast/lib/libfast.so.2": "x"}),
            stages({"import": ImportError("libfast.so.2: cannot open shared object file")}),
        ],
        "error",
        command=f"export LD_LIBRARY_PATH={SITE}/fast/lib",
        in_message="libfast.so.2 cannot be found, and libtorch.so of torch needs it",
        beside=["torch-import-failed"],
    ),
    "a DLL that another one needs": Broken(
        [
            WINDOWS,
            SYSTEM32,
            torch("2.4.0+cpu", listed="2.4.0", libraries={**DLLS, "torch/lib/asmjit.dll": dll("libomp140.x86_64.dll")}),
            stages({"import": DLL_ERROR}),
        ],
        "error",
        command=f"{INSTALL} torch==2.4.1",
        in_message="libomp140.x86_64.dll cannot be found, and asmjit.dll of torch needs it.",
        beside=["torch-import-failed"],
    ),
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


def test_a_system_library_has_its_supplier():
    cv2 = package("opencv-python", "4.9", libraries=[linked(["libGL.so.1"])], imports=GL_FAILS, module="cv2")
    found = findings(torch(), cv2, package=["opencv_python"])
    assert list(found) == ["library-missing", "extension-load-failed"]
    assert found["library-missing"].message == "libGL.so.1 cannot be found, and ops0.so of opencv-python needs it."
    assert "libgl1" in found["library-missing"].fix
