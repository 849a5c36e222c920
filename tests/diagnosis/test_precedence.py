"""A signature's owner is asked before any general reading. Where two classes claim one example, it is named here."""

from described import examine, findings_of, traceback
from machines import HEALTHY

import collect_env as c

# A signature, and the other classes that claim its example: by a signature of theirs, or by a reading.
TIES = {
    "MIXED_TORCH": ["ExtensionMismatch"],  # two signatures, of which the earlier in CHECKS counts
    "NOT_COMPILED": ["ProgramUnderOtherPython"],  # this and the next two hand their symptom over
    "NO_WHEEL": ["TorchNotOnTheIndex"],
    "NUMPY_UNUSABLE": ["NumpyUnfit"],
}


def rivals_for(signature):
    log = traceback(f"RuntimeError: {signature.example}", signature.through or "torch")
    case = c.Case(examine(HEALTHY, explain=log))
    (error,) = case.errors
    claims = [check for other, check in c.OWNERS.items() if error.says(other) and not other.through]
    claims += [check for check in c.CHECKS if check.on_error(case, error)]
    return sorted({type(check).__name__ for check in claims if check is not c.OWNERS[signature]})


def test_each_example_that_two_classes_claim_is_named():
    rivals = {name: rivals_for(one) for name, one in c.WORDINGS.items() if one in c.OWNERS}
    assert {name: classes for name, classes in rivals.items() if classes} == TIES


def test_a_greedy_reading_does_not_take_a_signatures_error(monkeypatch):
    class Greedy:
        id, symptoms, silent_beside = "bad-variable", (), ()
        on_machine = as_last_resort = on_verdicts = staticmethod(lambda *_: None)
        on_error = staticmethod(lambda *_: c.Cause("Mine", c.Fix("do nothing")))

    monkeypatch.setattr(c, "CHECKS", [Greedy(), *c.CHECKS])
    for line, expected in (("OMP: Error #15", "library-conflict"), ("odd", "bad-variable")):
        assert list(findings_of(examine(HEALTHY, explain=traceback(f"RuntimeError: {line}")))) == [expected]
