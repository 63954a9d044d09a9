"""Large workflows of the shapes that real ones have, with long names that differ only near their ends."""

from tests.support.builders import finally_, flow, job, loop, switch, value

REGIONS = [f"{area}-{side}-{n}" for n in (1, 2) for area in ("europe", "america", "asia") for side in ("west", "east")]
BROKEN = "transform-customer-orders-america-east-1"


def chain(names, needs=()):
    return [value(name, 1, needs=[names[n - 1]] if n else list(needs)) for n, name in enumerate(names)]


def _pipeline(subject, regions, reports, migrations, needs):
    steps = [value(start := f"prepare-{subject}", 1, needs=needs)]
    steps += chain([f"migrate-{subject}-schema-{n:02}" for n in range(migrations)], [start])
    migrated = steps[-1]["name"]
    for region in regions:
        extract, transform, load = (f"{verb}-{subject}-{region}" for verb in ("extract", "transform", "load"))
        steps += [
            value(extract, 1, needs=[migrated]),
            job(transform, needs=[extract]) if transform == BROKEN else value(transform, 1, needs=[extract]),
            value(load, 1, needs=[transform]),
        ]
    loads = [f"load-{subject}-{region}" for region in regions]
    choice = switch(route := f"choose-{subject}-strategy", "no-change", full="${{ false }}", incremental="${{ true }}")
    partitions = loop(f"merge-{subject}-partitions", value("merge", 1), count=3, needs=[f"{route}.incremental"])
    steps += [
        choice | {"needs": loads},
        *chain([f"drop-{subject}-tables", f"rebuild-{subject}-tables"], [f"{route}.full"]),
        partitions,
        value(
            publish := f"publish-{subject}",
            1,
            needs=[f"rebuild-{subject}-tables", partitions["name"], f"{route}.no-change"],
            join="any",
        ),
        *(value(f"render-{subject}-report-{n:02}", 1, needs=[publish]) for n in range(reports)),
    ]
    rendered = [step["name"] for step in steps[-reports:]]
    return [*steps, value(f"announce-{subject}", 1, needs=rendered)]


def warehouse(size):
    """Of 60 or 300 steps. Only `BROKEN` needs a worker."""
    subjects = {
        60: [("customer-orders", REGIONS[:8], 12, 12)],
        300: [
            ("customer-orders", REGIONS, 30, 18),
            ("supplier-invoices", REGIONS[:10], 24, 12),
            ("warehouse-stock", REGIONS[:8], 4, 30),
            ("marketing-events", REGIONS[:6], 28, 13),
        ],
    }[size]
    steps = [value("check-credentials", 1), value("fetch-exchange-rates", 1)]
    for subject in subjects:
        steps += _pipeline(*subject, needs=["check-credentials"])
    steps.append(value("close-the-books", 1, needs=["fetch-exchange-rates", *(f"announce-{s[0]}" for s in subjects)]))
    return flow(*steps, **finally_(*chain(["release-warehouse-lock", "notify-the-team"])))
