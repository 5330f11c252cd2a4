"""Maps and points."""

from spatial_data import areas, pairs

import latentia as lt
from every_fit import add


def on_map(name, function, model, **options):
    def run(data):
        return getattr(lt, function)(model, data, pairs(data), **options)

    add(name, areas, run, inputs=lambda data: {"neighbors": pairs(data)})


on_map("spatial_lag", "spatial", "y ~ x + z")
on_map("spatial_car", "spatial", "y ~ x", kind="car")
on_map("spatial_counts", "spatial", "cases ~ x + offset(log(people))", family="poisson")
on_map("spatial_factor", "spatial_factor", "f =~ a + b + c", size="people")
add("spatial_points", areas, lambda data: lt.spatial("ore ~ x", data, coordinates=["east", "north"]))
