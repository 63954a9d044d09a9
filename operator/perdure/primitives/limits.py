"""Every limit that users can meet. Each refusal names its limit, and docs/limits.md lists them all."""

from typing import Final

MIB: Final = 1024 * 1024

MANIFEST_BYTES: Final = 1 * MIB
STEPS: Final = 1_000
DEFAULTS_BYTES: Final = 16 * MIB
LOOP_DEPTH: Final = 4
USES_DEPTH: Final = 8
INLINED_BYTES: Final = 16 * MIB
LOOP_ITEMS: Final = 100_000
SIGNALS: Final = 100_000
FAULTS: Final = 100
POOL_REPLICAS: Final = 10_000
POOL_SLOTS: Final = 64
SLOTS: Final = 10_000
TURNS_PER_PERIOD: Final = 100_000
KEY_CHARACTERS: Final = 256
CHILD_DEPTH: Final = 32
TRIGGERS: Final = 32
MISSED_TICKS: Final = 1_000
TOOLS: Final = 64
TURNS: Final = 200
WAIT_SECONDS: Final = 600
FILES_OF_A_STEP: Final = 100
LABELS: Final = 64
SEED: Final = 2**53
VALUE_BYTES: Final = 4 * MIB
LOOP_OUTPUT_BYTES: Final = 16 * MIB
JSON_DEPTH: Final = 64
LOG_BYTES: Final = 4 * MIB
EXPRESSION_SOURCE_CHARACTERS: Final = 100_000
EXPRESSION_PROBLEMS: Final = 100
EXPRESSION_DEPTH: Final = 48
EXPRESSION_STEPS: Final = 30_000_000
EXPRESSION_CHARACTERS: Final = 16 * MIB
EXPRESSION_MEMORY_BYTES: Final = 512 * MIB
