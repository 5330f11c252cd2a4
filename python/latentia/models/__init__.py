"""The fitting functions: check, specify, and make one call to the core."""
