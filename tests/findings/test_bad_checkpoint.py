"""bad-checkpoint: where it is raised, and where it must not be."""

import pytest
from described import findings_of

from collect_env import parse_report

REFUSAL = (
    "_pickle.UnpicklingError: Weights only load failed. Re-running `torch.load` with `weights_only` set to `False` will"
    " likely succeed.\n\n{}\n\nCheck the documentation of torch.load to learn more."
)


@pytest.mark.parametrize(
    ("reason", "expected", "words"),
    [
        ("Trying to load unsupported GLOBAL nt.system whose module nt is blocked.", "bad-checkpoint", "unsafe"),
        ("\tWeightsUnpickler error: Unsupported global: GLOBAL builtins.exec was not an", "bad-checkpoint", "unsafe"),
        ("\tWeightsUnpickler error: Unsupported global: GLOBAL subprocess.Popen was not", "bad-checkpoint", "unsafe"),
        ("Please file an issue with this: WeightsUnpickler error: Unsupported operand 118", "bad-checkpoint", "LFS"),
        ("WeightsUnpickler error: \n\nUnsupported operand 60", "bad-checkpoint", "web page"),
        ("\tWeightsUnpickler error: Unsupported global: GLOBAL odd.run was not", "dependency-mismatch", "run code"),
    ],
)
def test_no_fix_lowers_the_guard_that_refused_a_checkpoint(reason, expected, words):
    (found,) = findings_of(parse_report(REFUSAL.format(reason))).values()
    assert (found.id, found.severity) == (expected, "error") and words in found.message
    assert "weights_only" not in found.message + found.fix and "add_safe_globals" not in found.fix
