"""Generates workflows that use every construct."""

import itertools

from hypothesis import strategies as st

from tests.support.builders import finally_, flow, job, loop, switch, uses, value, wait


@st.composite
def workflows(draw, *, tolerant=True):
    """A workflow, and by name those that it uses, each after those that it uses itself."""
    library = {}
    return _workflow(draw, library, tolerant, level=0), library


def _workflow(draw, library, tolerant, level):
    """Its steps have the names of those around it."""
    names = (f"s{number}" for number in itertools.count())

    def maybe(odds=3):
        return draw(st.integers(1, odds)) == odds

    fails_fast = not maybe()

    def some(options, most=2):
        return draw(st.lists(st.sampled_from(options), max_size=most, unique=True)) if options else []

    def paths(visible, depth):
        return (
            [f"steps.{step['name']}.output" for step in visible]
            + ["item", "index"] * bool(depth)
            + ["params.p"] * bool(level)
        )

    def reads(visible, depth):
        statuses = [f"steps.{step['name']}.status" for step in visible]
        return [f"${{{{ {path} }}}}" for path in some(paths(visible, depth) + statuses)]

    def condition(visible, depth):
        options = draw(st.sampled_from(["[0,2,4,6]", "[1,2,3,4,5]"]))
        return next((f"${{{{ {path} in {options} }}}}" for path in some(paths(visible, depth), 1)), not maybe())

    def new_loop(name, visible, depth):
        body = steps(visible, depth + 1, 3)
        inside, parallelism = [*visible, *body], draw(st.sampled_from([1, 1, 2, 5]))
        return loop(
            name,
            *body,
            **({"count": draw(st.integers(0, 3))} if maybe(2) else {"over": [3, 6]}),
            parallelism=parallelism,
            maxFailures=draw(st.integers(0, 2)) if tolerant else 0,
            until=condition(inside, 1) if parallelism == 1 and maybe() else None,
            output=reads(inside, 1) or None,
        )

    def new_group(name, visible, depth):
        used = _workflow(draw, library, tolerant, level + 1)
        library[workflow := f"used-{len(library)}"] = used
        retry = {"retry": {"maxAttempts": 2, "delay": 0}} if tolerant and maybe() else {}
        return uses(name, workflow, {"p": reads(visible, depth)}, parallelism=1 if maybe() else None, **retry)

    def new_step(visible, depth):
        name = next(names)
        nesting = ["loop"] * (2 - depth - level) + ["uses"] * (2 - level)
        match draw(st.sampled_from(["job", "job", "job", "value", "switch", "wait", *nesting])):
            case "uses":
                step = new_group(name, visible, depth)
            case "job":
                step = job(name, input=reads(visible, depth))
            case "value":
                step = value(name, reads(visible, depth))
            case "switch":
                step = switch(name, "c" if maybe(2) else None, a=condition(visible, depth), b=condition(visible, depth))
            case "wait":
                step = wait(name, signal="go") if maybe(2) else wait(name, 60)
            case _:
                step = new_loop(name, visible, depth)
        # What has gone on past a failure is stale in a resume.
        step |= {"join": "always" if (tolerant or fails_fast) and maybe(2) else "any"} if maybe() else {}
        has_cases = step.get("join") != "always"
        cases = [f".{draw(st.sampled_from('ab'))}" if has_cases and "switch" in other else "" for other in visible]
        step["needs"] = some([other["name"] + case for other, case in zip(visible, cases, strict=True)])
        step |= {"if": condition(visible, depth)} if maybe(4) else {}
        return step | ({"continueOnFailure": True} if tolerant and maybe() else {})

    def steps(outer, depth, most):
        made = []
        for _ in range(draw(st.integers(1, most))):
            made.append(new_step([*outer, *made], depth))
        return made

    main = steps([], 0, 3 if level else 6)
    output = [f"${{{{ {path} }}}}" for path in paths(main, 0)]
    own = {"params": {"p": {"type": "array"}}} if level else finally_(*(steps([], 0, 2) if maybe() else ()))
    return flow(*main, output=output, parallelism=draw(st.sampled_from([None, 1, 2])), failFast=fails_fast, **own)
