"""The steps that the simulation of every fit shares."""
