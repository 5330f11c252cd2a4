"""From a parameter table with families to a fit by marginal maximum likelihood.

`irt` and the `family` option of `cfa`, `sem` and `growth` each fill a `Layout`, and call `fit_layout`.
"""
