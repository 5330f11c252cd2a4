"""Joint models of measures and events."""

from joint_data import EVENT, MODEL, two_classes, visits

import latentia as lt
from every_fit import add

add("joint", visits, lambda data: lt.joint(MODEL, EVENT, data, time="time"))
add(
    "joint_classes",
    two_classes,
    lambda data: lt.joint("y ~ time + (1 | id)", EVENT, data, time="time", n_classes=2, n_starts=4),
)
