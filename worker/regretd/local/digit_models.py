"""Three models for the demo to route among, and an outage of the best."""

import numpy as np

from regretd.jit import Floats

BEST = "large"
REQUESTS = 10_000  # After which it all happens again
OUTAGE = range(3000, 6000)

_PIXELS = {BEST: slice(None), "medium": slice(2, None, 8), "small": slice(27, 29)}


def is_down(model: str, request: int) -> bool:
    return model == BEST and request % REQUESTS in OUTAGE


def mistakes(images: Floats, digits: Floats) -> list[dict[str, bool]]:
    """For each image, whether each model misreads it. A model takes the digit whose mean is nearest in its pixels."""
    means = np.array([images[digits == digit].mean(axis=0) for digit in range(10)])
    squares = (images[:, None] - means) ** 2
    wrong = [(squares[..., pixels].sum(axis=2).argmin(axis=1) != digits).tolist() for pixels in _PIXELS.values()]
    return [dict(zip(_PIXELS, each, strict=True)) for each in zip(*wrong, strict=True)]
