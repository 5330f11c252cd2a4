"""Three classes with covariates and distal outcomes, for the tests of what builds on a class model."""

import numpy as np
import pandas as pd

ITEMS = [f"u{j}" for j in range(1, 7)]


def study(n_rows=900, seed=1):
    rng = np.random.RandomState(seed)  # Its stream never changes, so recorded results stay valid.
    age, site = rng.normal(size=n_rows), rng.randint(3, size=n_rows)
    logits = np.column_stack([0 * age, -0.5 + 0.8 * age, -1.1 - 0.5 * age + 0.3 * site])
    member = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    chances = np.array([[0.85] * 6, [0.85] * 3 + [0.15] * 3, [0.15] * 6])[member]
    return pd.DataFrame((rng.rand(n_rows, 6) < chances).astype(int), columns=ITEMS).assign(
        age=age,
        site=np.array(["a", "b", "c"])[site],
        score=50 + 4 * member + 2 * age + rng.normal(size=n_rows) * (4 + member),
        relapse=(rng.rand(n_rows) < 0.25 + 0.2 * member).astype(int),
        visits=rng.poisson(1 + member),
        weight=rng.uniform(0.3, 3, n_rows),
        school=np.arange(n_rows) // 10,
    )
