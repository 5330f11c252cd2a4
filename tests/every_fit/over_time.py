"""Hidden Markov, latent transition and dynamic factor models."""

from chain_data import diary, economy, panel, waves

import latentia as lt
from every_fit import add


def hmm(data, n_states=2, **options):
    return lt.hmm(data, n_states, items=["y", "mood"], subject="id", time="day", n_starts=4, **options)


def lta(data, **options):
    return lt.lta(data, 2, waves=waves(), n_starts=4, **options)


add("hmm", diary, lambda data: hmm(data, transition="x"))
add("hmm_one_series", lambda: diary(1, 200), lambda data: lt.hmm(data, 2, items="y", n_starts=4))
add("hmm_sizes", diary, lambda data: hmm(data, [1, 2], bootstrap=5), kind="comparison")
add("lta", panel, lambda data: lta(data, membership="x"))
add("lta_intercept", lambda: panel(loading=1), lambda data: lta(data, random_intercept=True, stationary=True))
add("dynamic_factor", economy, lambda data: lt.dynamic_factor(data, 1, items=list("abcde"), time="t"))
add("local_level", economy, lambda data: lt.dynamic_factor(data, 1, items="a", local_level=True))
