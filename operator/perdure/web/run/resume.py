"""The page that resumes a run, retries a failed job or reruns from a step. It asks about each task that needs that."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Final

from fastapi import APIRouter, HTTPException, Query, Response

from perdure.core.model.params import Parameter
from perdure.core.model.records import Verb
from perdure.core.model.statuses import LetterStatus
from perdure.core.views import DeadLetterView, OpenDecision, ResumePreview, RunDetail
from perdure.primitives import values
from perdure.primitives.values import BadValueError, Json
from perdure.web import params
from perdure.web.pages import IN_A_RUN, Form, Named, PageRequest, Requested, redirect
from perdure.web.run.page import graphs_of
from perdure.web.sessions import page_of

router = APIRouter(prefix=f"{IN_A_RUN}/resume")

_LetterId = Annotated[str | None, Query(pattern=r"^[0-9a-z]+$")]

_DECIDE: Final = "decide."
_LONGEST_PARAM: Final = 20_000


@dataclass
class Resume:
    run: RunDetail
    letter: DeadLetterView | None
    rerun: str
    declared: Mapping[str, Parameter]
    """The parameters that the form offers."""
    typed: Mapping[str, str]
    errors: dict[str, str] = field(default_factory=dict)
    """By field, and under "" that of the whole."""
    questions: dict[str, OpenDecision] = field(default_factory=dict)
    preview: ResumePreview | None = None
    is_stale: bool = False
    """Whether the letter's own task is, so that a retry alone does not decide it."""

    @property
    def answers(self) -> dict[str, str]:
        return {name.removeprefix(_DECIDE): verb for name, verb in self.typed.items() if name.startswith(_DECIDE)}

    @property
    def surprises(self) -> set[str]:
        """A digest of each thing that is going to happen beyond what the person has chosen. They must have seen it."""
        assert self.preview
        unchosen = [(each.task, each.action) for each in self.preview.consequences if each.task not in self.questions]
        gaps = [(gap, self.typed.get(f"output.{gap.task}")) for gap in self.preview.gaps]
        things = (*unchosen, *gaps, self.preview.finishes)
        return {hashlib.sha256(repr(each).encode()).hexdigest()[:12] for each in things}

    def options(self, answers: Mapping[str, str]) -> dict[str, Json]:
        before = params.as_typed(self.run.params)
        edited = {
            name: param
            for name, param in self.declared.items()
            if self.typed.get(f"param.{name}", "") != before[f"param.{name}"].replace("\r\n", "\n")
        }
        # To retry a letter is the decision about its task. A `rerun` would also reach the steps that follow it.
        decided = self.letter.task if self.letter and not self.is_stale else None
        reruns = (task for task, verb in answers.items() if verb == "rerun" and task != decided)
        return {
            "skip": [
                {"task": task, "output": self._output_of(task)} for task, verb in answers.items() if verb == "skip"
            ],
            "rerun": [*dict.fromkeys(filter(None, (self.rerun, *reruns)))],
            "keep": [task for task, verb in answers.items() if verb == "keep"],
            "params": {name: param.read(self.typed.get(f"param.{name}", "")) for name, param in edited.items()},
            "latest": "latest" in self.typed,
            "deadLetter": self.letter and self.letter.id,
        }

    def _output_of(self, task: str) -> Json:
        try:
            if not (text := self.typed.get(f"output.{task}", "").strip()):
                raise BadValueError("is needed, since later steps may read it. If there was none, type null")
            return values.parse(text)
        except BadValueError as error:
            self.errors[f"output.{task}"] = f"the output {error}"
            return None


@router.get("")
async def ask(
    page_request: Requested, run: Named, letter: _LetterId = None, rerun: str = "", back: str = ""
) -> Response:
    return await _show(page_request, await _review(page_request, run, letter, rerun, None), back, 200)


@router.post("")
async def resume(
    page_request: Requested, run: Named, form: Form, letter: _LetterId = None, rerun: str = "", back: str = ""
) -> Response:
    wanted = await _review(page_request, run, letter, rerun, form)
    for task in wanted.questions.keys() - wanted.answers.keys():
        wanted.errors[_DECIDE + task] = "choose one"
    seen = set(form.get("seen", "").split())
    if wanted.errors or not wanted.preview or wanted.preview.undecided or wanted.surprises - seen:
        return await _show(page_request, wanted, back, 422)
    if (created := await _post(page_request, wanted, "resume", wanted.answers)) is None:
        return await _show(page_request, wanted, back, 409)
    return redirect(page_request.root + page_of(back)) if back else page_request.go_to_run(created["uid"])


async def _review(
    page_request: PageRequest, uid: str, letter_id: str | None, rerun: str, form: Mapping[str, str] | None
) -> Resume:
    api = page_request.api
    run = await api.get(RunDetail, f"runs/{uid}")
    letter = await api.get(DeadLetterView, f"dead-letters/{letter_id}") if letter_id else None
    before = params.as_typed(run.params)
    every = (await graphs_of(api, run.uid)).plan.params
    declared = {name: param for name, param in every.items() if len(before[f"param.{name}"]) <= _LONGEST_PARAM}
    unedited = {name: text.replace("\r\n", "\n") for name, text in before.items()}
    wanted = Resume(run, letter, rerun, declared, form or unedited)
    if letter and letter.status is LetterStatus.PENDING:
        wanted.questions[letter.task] = OpenDecision(
            task=letter.task, kind="doubt", why=letter.error, choices=["skip", "rerun"]
        )
        # The doubt of a child is asked about where it lies.
        if form is None and (not letter.outcome_unknown or letter.reason == "ChildFailed"):
            wanted.typed = unedited | {_DECIDE + letter.task: "rerun"}
    # A question is gone from a preview once it has an answer, and must stay on the page.
    first = await _preview(page_request, wanted, {})
    if letter and first and any(each.task == letter.task and each.kind == "stale" for each in first.undecided):
        wanted.is_stale = True
        # What was chosen before it was stale did not mean to repeat its effects.
        if wanted.answers.get(letter.task) == "rerun" and "stale" not in wanted.typed:
            wanted.typed = {name: text for name, text in wanted.typed.items() if name != _DECIDE + letter.task}
    wanted.preview = await _preview(page_request, wanted, wanted.answers) if first and wanted.answers else first
    answered = [
        each for each in (first.undecided if first else ()) if each.task in wanted.answers or not wanted.preview
    ]
    wanted.questions |= {each.task: each for each in (*answered, *(wanted.preview.undecided if wanted.preview else ()))}
    for task, verb in wanted.answers.items():
        choices: list[Verb] = ["rerun", "keep"] if verb == "keep" else ["skip", "rerun"]
        wanted.questions.setdefault(task, OpenDecision(task=task, kind="stale", why="", choices=choices))
    return wanted


async def _preview(page_request: PageRequest, wanted: Resume, answers: Mapping[str, str]) -> ResumePreview | None:
    told = await _post(page_request, wanted, "resume-preview", answers)
    return told and ResumePreview.model_validate(told)


async def _post(page_request: PageRequest, wanted: Resume, route: str, answers: Mapping[str, str]) -> Json:
    """None if it is refused. The form then says why."""
    try:
        return await page_request.api.post(f"runs/{wanted.run.uid}/{route}", wanted.options(answers))
    except HTTPException as refusal:
        if refusal.status_code == 401:
            raise
        wanted.errors[""] = refusal.detail
        return None


async def _show(page_request: PageRequest, wanted: Resume, back: str, status: int) -> Response:
    to = page_request.root + page_of(back) if back else f"{page_request.home}/runs/{wanted.run.uid}"
    return await page_request.show("run/resume.html", status, it=wanted, back=to, was_sent=status != 200)
