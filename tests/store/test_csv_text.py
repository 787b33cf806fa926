"""Numbers in CSV, against Python's own shortest spelling."""

import math

import numpy as np

from acdc_score.core.table import Table
from acdc_score.store.csv_text import csv_bytes


def cells_of(numbers):
    return csv_bytes(Table({"x": "number"}, [(number,) for number in numbers])).decode().split("\n")[1:-1]


def test_a_number_is_written_as_repr_writes_it():
    random = np.random.default_rng(0)
    powers = 10.0 ** np.arange(-30, 30)
    any_bits = random.integers(0, 2**64, 5000, np.uint64).view(np.float64)
    numbers = [
        *random.normal(size=20_000) * 10.0 ** random.integers(-7, 19, 20_000),
        *any_bits[np.isfinite(any_bits)],
        *np.concatenate(
            [powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf), 2.0 ** np.arange(-20, 60)]
        ),
        *random.normal(size=2000).astype(np.float32),
    ]
    assert cells_of(numbers) == [repr(float(number)) for number in numbers]


def test_the_special_numbers():
    assert cells_of([0, -0.0, 3, math.nan, math.inf, -math.inf]) == ["0.0", "0.0", "3.0", "", "inf", "-inf"]
