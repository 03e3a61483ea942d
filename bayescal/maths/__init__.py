"""Maths on plain arrays: NumPy and SciPy only, with no labels and no input checks."""

import numpy as np

type Array = np.ndarray
