"""Putting a region around each call of a function, of whatever kind."""

import functools
import inspect
import types
from typing import Any, Callable

from . import _api


def wrap(function: Callable[..., Any], region: "_api.region") -> Any:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(wrap(function.__func__, region))
    if isinstance(function, type) or not callable(function):
        raise TypeError(f"xtrace.region() decorates functions, not {function!r}")
    if inspect.iscoroutinefunction(function):
        make = _api.around_coroutine
    elif inspect.isasyncgenfunction(function):
        make = _api.around_async_generator
    elif inspect.isgeneratorfunction(function):
        make = _api.around_generator
    else:
        make = _api.around_function
    wrapper = make(function, region)
    code = getattr(function, "__code__", None)
    if isinstance(code, types.CodeType) and code.co_flags & inspect.CO_ITERABLE_COROUTINE:
        wrapper = types.coroutine(wrapper)
    return functools.wraps(function)(wrapper)
