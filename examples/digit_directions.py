"""Find the principal directions of handwritten digits, one image at a time."""

from importlib.resources import files

import numpy as np

import regretd

images = np.loadtxt(str(files("regretd") / "local/samples/digits.csv"), delimiter=",", skiprows=1)[:, 1:]

learner = regretd.Learner(center=True, top=3)
for image in images:
    decision = learner.vector(image)

directions = [direction for direction, _ in decision.top]
print(f"The three leading directions hold {decision.variance.sum():.0%} of the variance:")
for line in range(8):
    shades = (
        "".join("#+. -="[int(3 - 8 * pixel)] * 2 for pixel in d.reshape(8, 8)[line].clip(-0.3, 0.3)) for d in directions
    )
    print(*shades, sep="    ")
