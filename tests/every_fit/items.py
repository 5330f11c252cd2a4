"""Conditional maximum likelihood, and differential item functioning."""

from item_data import biased
from latent_data import answers

import latentia as lt
from every_fit import add

add(
    "irt_conditional",
    lambda: answers(200, 4, 3, gaps=0.05),
    lambda data: lt.irt(data, "pcm", estimator="CML"),
)
add("dif", lambda: biased(500, 4, {0: 1.2}), lambda data: lt.dif(data, "Rasch", group="g"), kind="table")
