"""Item response and general latent variable models."""

from latent_data import answers, mixed, two_groups

import latentia as lt
from every_fit import add

add("irt", lambda: answers(gaps=0.05), lambda data: lt.irt(data, "2PL"))
add(
    "irt_groups",
    lambda: two_groups(n_levels=3),
    lambda data: lt.irt(data, "gpcm", group="g", anchors=["u1", "u2"]),
)
add(
    "sem_families",
    lambda: mixed(150),
    lambda data: lt.sem(
        "f =~ y1 + y2 + binary + count\nf ~ x", data, family={"binary": "binomial", "count": "poisson"}
    ),
)
