"""Planted vectors like the embeddings of texts: unit length, a falling spectrum, and topics within topics."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Embeddings:
    rows: int = 100_000
    columns: int = 768
    k: int = 1000  # to ask for; the topics are more, of uneven sizes, and overlap
    seed: int = 0

    def values(self) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        spectrum = (np.arange(self.columns, dtype="float32") + 10) ** -0.5

        def scatter(count: int) -> np.ndarray:
            return rng.standard_normal((count, self.columns), dtype="float32") * spectrum

        topics = 0.6 * scatter(30)[rng.integers(30, size=3 * self.k)] + 0.6 * scatter(3 * self.k)
        sizes = rng.lognormal(size=len(topics))
        values = topics[rng.choice(len(topics), self.rows, p=sizes / sizes.sum())] + scatter(self.rows)
        values = values @ np.linalg.qr(rng.standard_normal((self.columns, self.columns)))[0].astype("float32")
        return values / np.linalg.norm(values, axis=1, keepdims=True)
