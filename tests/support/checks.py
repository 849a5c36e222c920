"""What must hold for every described machine, whichever finding it is about."""

import re
from typing import NamedTuple

from described import DescribedHost, combine, examine, findings_of
from machines import variables

from collect_env import Options, collect, json_report, parse_report, pretty_str


def severities(env):
    return {name: finding.severity for name, finding in findings_of(env).items()}


def check_reading_back(env):
    for render in (pretty_str, json_report):
        assert findings_of(parse_report(render(env) + "\n")) == findings_of(env)
    text = pretty_str(env)
    for label in ("PyTorch import:", "Versions of relevant", "Findings:"):
        assert severities(parse_report(text[: text.index(label)]))["check-incomplete"] == "error"


def check_that_no_name_matters(parts, env):
    """Of the user or the host. The names that could do harm are the words of the report's own evidence."""
    evidence = [env.gpu_status, env.extensions, env.cuda_home, env.conda_packages, env.environment_variables]
    evidence += [record.text for record in env.failures]
    for word in sorted(set(re.findall(r"[A-Za-z]\w{2,}", str(evidence)))):
        assert severities(
            collect(DescribedHost(**combine(*parts, variables(USER=word), {"name": word})), Options())
        ) == severities(env), word


def check_sound(parts):
    env = examine(*parts)
    assert findings_of(env) == {}
    check_reading_back(env)


class Broken(NamedTuple):
    """A machine with one cause."""

    parts: list
    severity: str
    command: object = None
    in_fix: str = ""
    in_message: str = ""
    beside: tuple = ()  # the findings that only point to that cause

    def check(self, cause):
        env = examine(*self.parts)
        found = findings_of(env)
        finding = found.pop(cause)
        assert (finding.severity, finding.command) == (self.severity, self.command)
        assert finding.fix and self.in_fix in finding.fix and self.in_message in finding.message
        assert list(found) == list(self.beside)
        assert all(other.fix.startswith("mend the cause") for other in found.values())
        check_reading_back(env)
        check_that_no_name_matters(self.parts, env)
