"""Names for the kinds of NumPy array that all folders pass around."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Codes: TypeAlias = NDArray[np.uint8]


Mask: TypeAlias = NDArray[np.bool_]


Floats: TypeAlias = NDArray[np.float64]


Indices: TypeAlias = NDArray[np.intp]
