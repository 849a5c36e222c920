"""check-incomplete: where it is raised, and where it must not be."""

from described import findings
from machines import torch

ID = "check-incomplete"


def test_a_full_disk_is_not_blamed_on_torch():
    full = {"steps": {"training": OSError("[Errno 28] No space left on device")}}
    assert [(one.id, one.severity) for one in findings(torch(), full, test=True).values()] == [(ID, "error")]
