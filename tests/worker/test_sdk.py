import subprocess
import sys

import perdure
import perdure_worker
from perdure.primitives import limits
from perdure_worker import _values


def test_the_public_surface_is_deliberate():
    assert perdure_worker.__all__ == ["ApiError", "Client", "Context", "NonRetryable", "Run"]
    assert {name for name in vars(perdure_worker.Context) if name[0] != "_"} == {
        *("effect", "idempotency_key", "checkpoint", "last_checkpoint", "progress")
    }
    assert perdure_worker.__version__ == perdure.__version__


def test_the_agent_and_the_sdk_import_only_the_standard_library():
    probe = (
        "import sys; before = set(sys.modules);"
        "import perdure_worker._agent.worker, perdure_worker._effect, perdure_worker._kinds.python;"
        "import perdure_worker.testing;"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "perdure_worker\n"


def test_the_worker_knows_the_engines_limits():
    assert (_values.MAX_BYTES, _values.MAX_DEPTH) == (limits.VALUE_BYTES, limits.JSON_DEPTH)
