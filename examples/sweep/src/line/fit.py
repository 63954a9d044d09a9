import json
from statistics import fmean

from line.data import points_file
from perdure_worker import Context

EPOCHS = 500


def fit(_: Context, rate: float) -> dict[str, float]:
    points, slope, offset = json.loads(points_file().read_text()), 0.0, 0.0
    for _epoch in range(EPOCHS):
        errors = [(x, slope * x + offset - y) for x, y in points]
        slope -= rate * fmean(x * error for x, error in errors)
        offset -= rate * fmean(error for _x, error in errors)
    loss = fmean((slope * x + offset - y) ** 2 for x, y in points)
    return {"rate": rate, "slope": round(slope, 1), "offset": round(offset, 1), "loss": loss}
