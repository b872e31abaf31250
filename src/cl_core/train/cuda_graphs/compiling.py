"""torch.compile for the few functions that gain from it, inside the steps that are recorded with it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")

SECONDS_TO_LOAD = 10
"""About what a job spends on compiled code that is already in the cache. A stage must save more than that."""
CACHE_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"


class Compiler:
    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        """`folder` is the cache, unless the user has named one."""
        from torch._inductor.runtime.cache_dir_utils import default_cache_dir

        # Importing torch's compiler already sets the variable, to a folder that other machines do not see.
        if os.environ.get(CACHE_VARIABLE) in (None, default_cache_dir()):
            os.environ[CACHE_VARIABLE] = str(folder)
        # Compiled code does not notice a hook that a network has gained since an earlier stage.
        torch.compiler.reset()
        self._warn, self.has_failed = warn, False

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _compiler.set(self)
        try:
            yield
        finally:
            _compiler.reset(token)

    def call(self, function: Callable[..., R], dynamic: bool, *args: Any, **kwargs: Any) -> R:
        from torch._dynamo.exc import FailOnRecompileLimitHit, TorchDynamoException
        from torch._functorch import config

        try:
            # Otherwise the backward pass would be compiled on its first use, where a failure cannot be undone.
            with config.patch(force_non_lazy_backward_lowering=True):
                return _compiled(function, dynamic)(*args, **kwargs)
        except (TorchDynamoException, FailOnRecompileLimitHit) as error:
            if not self.has_failed:
                cause = str(error).strip().partition("\n")[0]
                self._warn(f"compiling failed, so updates run uncompiled ({cause:.200}).")
        self.has_failed = True
        _compiler.set(None)
        # The function is compiled whole before any of it runs, so it can start again.
        return function(*args, **kwargs)


_compiler: ContextVar[Compiler | None] = ContextVar("compiler", default=None)


@cache
def _compiled(function: Callable[..., Any], dynamic: bool) -> Callable[..., Any]:
    return torch.compile(function, dynamic=dynamic, fullgraph=True)


def compilable(*, dynamic: bool) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """With `dynamic`, one compilation serves every size. Pass networks as arguments, and it serves every task too."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def dispatch(*args: P.args, **kwargs: P.kwargs) -> R:
            compiler = None if torch.compiler.is_compiling() else _compiler.get()
            return compiler.call(function, dynamic, *args, **kwargs) if compiler else function(*args, **kwargs)

        return dispatch

    return decorate
