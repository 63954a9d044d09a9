"""A task's `depends`, and how the steps that it names have ended, in Argo's words."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Final, Self

import lark

from perdure.argo.language import cel
from perdure.argo.language.cel import FALSE, STEPS, TRUE, Value
from perdure.argo.source.nodes import Node

_GRAMMAR: Final = r"""
?start: either
?either: both ("||" both)*
?both: term ("&&" term)*
?term: "!" term -> negation | "(" either ")" | NAME ["." RESULT] -> task
NAME: /[\w-]+/
RESULT: /(Succeeded|Failed|Errored|Skipped|Omitted|Daemoned|AnySucceeded|AllFailed)\b/
%ignore /\s+/
"""
_DESPITE_A_FAILURE: Final = {"Failed", "Errored", "AnySucceeded", "AllFailed"}


@dataclass(frozen=True, slots=True)
class Phases:
    """When a step is in each of Argo's phases, once it has ended."""

    results: Mapping[str, Value]
    is_passed_over: Value
    """Skipped or omitted."""
    lets_others_go_on: Value

    @classmethod
    def of(cls, step: str, *, depends: Value, when: Value, may_fail: bool, continues: bool) -> Self:
        """`may_fail` is false where its failure would stop whoever asks."""
        is_skipped, may_be_skipped = has_status(step, "SKIPPED"), when.constant is not True
        may_be_omitted = depends.constant is not True
        omitted = cel.all_of([is_skipped, cel.negation(depends) if may_be_skipped or not may_be_omitted else TRUE])
        skipped = cel.all_of([is_skipped, depends]) if may_be_skipped else FALSE
        failed = has_status(step, "DEAD") if may_fail else FALSE
        succeeded = has_status(step, "SUCCEEDED") if may_fail or may_be_skipped or may_be_omitted else TRUE
        results = {"Succeeded": succeeded, "Failed": failed, "Skipped": skipped, "Omitted": omitted}
        is_fine = cel.all_of([cel.negation(omitted), TRUE if continues else cel.negation(failed)])
        if may_be_omitted and not (may_be_skipped or continues):
            is_fine = succeeded
        return cls(results, is_skipped if may_be_skipped or may_be_omitted else FALSE, is_fine)

    def of_a_loop(self, step: str, *, may_fail: bool, continues: bool, skips_by_item: bool) -> Self:
        """One that may fail tolerates every failure, each of which is null in its output. A skipped item is false.

        With `skips_by_item`, a false `when` skips each item, and the loop as a whole has then succeeded.
        """
        items, has_ended = STEPS[step]["output"], self.results["Succeeded"]

        def having(condition: str) -> Value:
            return cel.all_of([has_ended, Value(condition, "bool", cel.AND)])

        is_empty = having(f"{items} == []")
        failed = cel.any_of([self.results["Failed"], having(f"null in {items}")]) if may_fail else FALSE
        results = {
            "Succeeded": having(f"{items} != []" + f" && !(null in {items})" * may_fail),
            "Failed": failed,
            "Skipped": cel.any_of([self.results["Skipped"], is_empty]),
            "AnySucceeded": having(f"{items}.exists(each, !(each in [null, false]))"),
            "AllFailed": having(f"{items} != [] && {items}.all(each, each == null)"),
        }
        if skips_by_item:
            results |= {"Succeeded": cel.any_of([self.results["Skipped"], results["Succeeded"]]), "Skipped": is_empty}
        is_fine = cel.all_of([cel.negation(self.results["Omitted"]), TRUE if continues else cel.negation(failed)])
        is_passed_over = cel.any_of([self.results["Omitted"], results["Skipped"]])
        return replace(
            self, results={**self.results, **results}, is_passed_over=is_passed_over, lets_others_go_on=is_fine
        )

    @property
    def status(self) -> Value:
        cases = {name: self.results[name] for name in ("Failed", "Omitted", "Skipped", "Succeeded")}
        value = cel.constant("Succeeded")
        for name in ("Skipped", "Omitted", "Failed"):
            value = cel.conditional(cases[name], cel.constant(name), value)
        return replace(value, cases=cases)


def has_status(step: str, status: str) -> Value:
    return cel.relation(STEPS[step]["status"], "==", cel.constant(status))


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr")


class Depends:
    def __init__(self, task: Node) -> None:
        self._at = task["depends"] or task["dependencies"]
        source = task["depends"].text_or("").strip() or " && ".join(each.text for each in task["dependencies"])
        try:
            self._tree = _parser().parse(source) if source else lark.Tree[lark.Token]("both", [])
        except lark.UnexpectedInput:
            raise self._at.refusal(f'"{self._at.field}" cannot be read. Write it like: a && (b.Failed || c).') from None
        results = set(self._results())
        for name, _ in (each for each in results if each[1] == "Errored"):
            if (name, "Failed") not in results:
                raise self._at.refusal(f'Perdure does not tell an error from a failure. Add "{name}.Failed".')

    @property
    def tasks(self) -> list[str]:
        return sorted({name for name, _ in self._results()})

    def guards(self, earlier: Mapping[str, set[str]], tolerated: set[str]) -> set[str]:
        """The tasks, however far back, whose failure makes it false. `earlier` has those of the tasks that it names."""

        def of(tree: lark.Tree[lark.Token]) -> set[str]:
            if tree.data == "task":
                name, result = str(tree.children[0]), str(tree.children[1] or "")
                may_have_failed = result in _DESPITE_A_FAILURE or (not result and name in tolerated)
                return (set() if result == "Omitted" else earlier[name]) | (set() if may_have_failed else {name})
            operands = [of(child) for child in tree.children if isinstance(child, lark.Tree)]
            if tree.data == "negation":
                return set()
            return set.intersection(*operands) if tree.data == "either" else set[str]().union(*operands)

        return of(self._tree)

    def condition(self, phases: Mapping[str, Phases]) -> Value:
        def of(tree: lark.Tree[lark.Token]) -> Value:
            if tree.data == "task":
                name, result = tree.children
                return (
                    phases[str(name)].results.get(str(result), FALSE) if result else phases[str(name)].lets_others_go_on
                )
            operands = [of(child) for child in tree.children if isinstance(child, lark.Tree)]
            if tree.data == "negation":
                return cel.negation(operands[0])
            return cel.any_of(operands) if tree.data == "either" else cel.all_of(operands)

        return of(self._tree)

    def _results(self) -> Iterator[tuple[str, str]]:
        for task in self._tree.find_data("task"):
            yield str(task.children[0]), str(task.children[1] or "")
