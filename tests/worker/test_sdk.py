import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

import perdure_worker
from perdure.spec import limits
from perdure_worker import _values
from perdure_worker._agent.masking import Masker


def test_the_public_surface_is_deliberate():
    assert perdure_worker.__all__ == ["Context", "NonRetryable"]
    assert {name for name in vars(perdure_worker.Context) if name[0] != "_"} == {"effect", "idempotency_key"}


def test_the_agent_and_the_sdk_import_only_the_standard_library():
    probe = (
        "import sys; before = set(sys.modules);"
        "import perdure_worker._agent.worker, perdure_worker._effect, perdure_worker._invoke;"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "perdure_worker\n"


def test_the_worker_knows_the_engines_limits():
    assert (_values.MOST_BYTES, _values.MOST_DEPTH) == (limits.VALUE_BYTES, limits.JSON_DEPTH)


@given(st.lists(st.text("ab-", max_size=9), max_size=12))
def test_a_secret_is_masked_however_the_stream_is_cut(pieces):
    masker, shown, held = Masker(["ababab", "aab-aab"]), "", ""
    for piece in pieces:
        safe, held = masker.split(held + piece)
        shown += safe
    assert shown + masker.text(held) == masker.text("".join(pieces))
