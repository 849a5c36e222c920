"""feature-unsupported: where it is raised, and where it must not be."""

from described import findings, traceback
from machines import torch

ID = "feature-unsupported"


def test_a_fault_of_the_device_has_no_command():
    error = "NotImplementedError: The operator 'aten::a' is not currently implemented for the MPS device."
    (found,) = findings(torch(), explain=traceback(error, "torch")).values()
    assert (found.id, found.severity, found.command) == (ID, "error", None)
    assert "PYTORCH_ENABLE_MPS_FALLBACK=1" in found.fix
