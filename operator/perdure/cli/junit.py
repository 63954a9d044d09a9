"""Reports for CI, in JUnit's XML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from perdure.cli.errors import BadInputError
from perdure.cli.terminal import sanitize


@dataclass(frozen=True, slots=True)
class Case:
    suite: str
    name: str
    seconds: float
    failure: str
    """Empty if it has passed."""
    text: str = ""


def write(file: Path, title: str, cases: Sequence[Case], unfinished: Mapping[str, str]) -> None:
    """`unfinished` says for each suite what it lacks, since an interrupted command must not look green."""
    root = Element("testsuites", name=title)
    for name in dict.fromkeys([*(case.suite for case in cases), *unfinished]):
        own, errors = [case for case in cases if case.suite == name], int(name in unfinished)
        totals = {"tests": len(own) + errors, "failures": sum(bool(case.failure) for case in own), "errors": errors}
        suite = SubElement(root, "testsuite", {"name": name} | {key: str(count) for key, count in totals.items()})
        for case in own:
            element = SubElement(suite, "testcase", classname=name, name=case.name, time=f"{case.seconds:.3f}")
            tag, about = ("failure", {"message": sanitize(case.failure)}) if case.failure else ("system-out", {})
            SubElement(element, tag, about).text = sanitize(case.text)
        if errors:
            SubElement(
                SubElement(suite, "testcase", classname=name, name="unfinished"), "error", message=unfinished[name]
            )
    indent(root)
    try:
        ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise BadInputError(f"cannot write {file}: {error.strerror}") from None
