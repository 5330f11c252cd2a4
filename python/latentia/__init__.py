"""Latent variable models with a Rust core."""

import types as _types

import lazy_loader

# The stub beside this file lists the public names. Each is imported when it is first used.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    """A public name. Each function notes its arguments in its result, for reports."""
    value = _load(name)
    if isinstance(value, _types.FunctionType):
        from latentia.results.calls import recorded

        value = recorded(value)
        value.__module__ = __name__
    globals()[name] = value
    return value
