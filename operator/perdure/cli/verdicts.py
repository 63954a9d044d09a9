"""Verdicts, for people and for CI."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from perdure.cli import terminal
from perdure.cli.errors import BadInputError
from perdure.core.statuses import ScenarioPhase
from perdure.core.views import Verdict
from perdure.spec.base import spell_duration


@dataclass(frozen=True, slots=True)
class Trial:
    verdict: Verdict
    seconds: float
    command: str
    """The one that repeats it."""

    @property
    def has_passed(self) -> bool:
        return self.verdict.phase is ScenarioPhase.PASSED


def headline(trial: Trial) -> str:
    verdict, count = trial.verdict, len(trial.verdict.faults)
    return (
        f"{verdict.phase}  {verdict.name}, seed {verdict.seed}: {count} fault{'s' * (count != 1)} in run {verdict.run}"
    )


def in_full(trial: Trial) -> str:
    lines = [headline(trial)]
    for fault in trial.verdict.faults:
        where = f"{fault.at} of {fault.task}#{fault.attempt}"
        lines.append(f"  fault   {fault.type:<18}  {where}, held up for {spell_duration(fault.recovery)}")
    for check in trial.verdict.checks:
        lines.append(f"  {'ok' if check.passed else 'FAILED':<6}  {check.name:<18}  {' '.join(check.evidence.split())}")
    return "\n".join(lines + [f"To reproduce: {trial.command}"] * (not trial.has_passed))


def write_junit(file: Path, trials: Sequence[Trial]) -> None:
    root = Element("testsuites", name="perdure chaos")
    for name in dict.fromkeys(trial.verdict.name for trial in trials):
        own = [trial for trial in trials if trial.verdict.name == name]
        failures = sum(not trial.has_passed for trial in own)
        suite = SubElement(root, "testsuite", name=name, tests=str(len(own)), failures=str(failures), errors="0")
        for trial in own:
            case = SubElement(suite, "testcase", classname=name, name=f"seed {trial.verdict.seed}")
            case.set("time", f"{trial.seconds:.3f}")
            failed = ", ".join(check.name for check in trial.verdict.checks if not check.passed)
            body = SubElement(case, "failure", message=failed) if failed else SubElement(case, "system-out")
            body.text = terminal.harmless(in_full(trial))
    indent(root)
    try:
        ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise BadInputError(f"cannot write {file}: {error.strerror}") from None
