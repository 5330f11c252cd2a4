"""Selection, treatment and noncompliance."""

from selection_data import trial, workers

import latentia as lt
from every_fit import add

add("heckman", workers, lambda data: lt.heckman("d ~ x + z", "log(wage) ~ x + site", data))
add("heckman_two_step", workers, lambda data: lt.heckman("d ~ x + z", "y ~ x", data, method="two_step"))
add("treatment_effect", workers, lambda data: lt.treatment_effect("d ~ x + z", "y ~ d * x", data))
add("biprobit", workers, lambda data: lt.biprobit("d ~ x + z", "b ~ x", data))
add("cace", trial, lambda data: lt.cace("y ~ x", data, assigned="z", received="d", membership="x"))
