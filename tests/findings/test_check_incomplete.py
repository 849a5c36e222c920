"""check-incomplete: where it is raised, and where it must not be."""

from described import examine, findings_of
from machines import torch

from collect_env import Unchecked, Unfinished

ID = "check-incomplete"


def test_only_what_the_verdict_needs_is_an_error():
    env = examine(torch())
    severities = [findings_of(env._replace(clues=[kind("a step")]))[ID].severity for kind in (Unchecked, Unfinished)]
    assert severities == ["error", "warning"]
