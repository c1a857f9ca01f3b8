"""Random numbers for probable bounds."""

import hashlib

import numpy as np


def generator_for(seed: int, *arrays: np.ndarray) -> np.random.Generator:
    """It depends on the chain's arrays. With the same numbers for all chains, some chain would be blind to them."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return np.random.default_rng([seed, int.from_bytes(digest.digest())])
