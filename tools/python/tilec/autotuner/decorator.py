"""`autotune`, which stands above `jit`."""

import functools
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from types import MethodType
from typing import Any, NamedTuple

from .._tensors import layout_of
from ..jit import JITImpl, JITKernel
from ..jit.keys import key_of
from .options import CompileArgs, ProfileArgs
from .sweep import AutoTuner, AutotuneResult, expanded, options_for, refuse_unknown_keys, without_options


class Choice(NamedTuple):
    function: JITImpl  # with the config's own `pass_configs`
    values: dict[str, Any]
    result: AutotuneResult | None = None


class AutoTuneImpl:
    """A `jit` function that is tuned on the first call with each set of arguments."""

    def __init__(
        self,
        jit_impl: JITImpl,
        configs: Any,
        how: ProfileArgs,
        do_not_specialize: Sequence[str],
        records: str | os.PathLike[str] | None,
    ) -> None:
        if not isinstance(jit_impl, JITImpl):
            raise TypeError("autotune must stand above jit")
        functools.update_wrapper(self, jit_impl, updated=())
        self.jit_impl, self.configs, self.profile_args, self.records = jit_impl, configs, how, records
        self._ignored = self._replaceable = frozenset(do_not_specialize)
        self._tuner_cache: dict[Hashable, Choice] = {}
        self._lock = threading.RLock()

    def __get__(self, owner: object, kind: type | None = None) -> Any:
        return self if self.jit_impl.__get__(owner) is self.jit_impl else MethodType(self, owner)

    def __getattr__(self, name: str) -> Any:
        if name not in ("func", "mode", "out_idx", "signature", "get_tir"):
            raise AttributeError(f"a tuned function has no attribute '{name}'")
        return getattr(self.jit_impl, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Gives the best kernel of a lazy function, and runs that of an eager one."""
        if kwargs.pop("__return_kernel", False) or self.jit_impl.mode == "lazy":
            return self.compile(*args, **kwargs)
        choice = self._choice_for(args, kwargs)
        return choice.function(*args, **(kwargs | choice.values))

    def compile(self, /, *args: Any, **kwargs: Any) -> JITKernel:
        function, values, result = self._choice_for(args, kwargs)
        kernel: JITKernel = (function if function.mode == "lazy" else function.compile)(*args, **(kwargs | values))
        return kernel.update_tuner_result(result.latency, result.config, result.ref_latency) if result else kernel

    def _key(self, given: dict[str, Any]) -> Hashable:
        named = self.jit_impl.func._defaults | given
        return frozenset((k, layout_of(v) or key_of(v)) for k, v in named.items() if k not in self._ignored)

    def _choice_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Choice:
        names = [*self.jit_impl.func._positional, *(f"*{n}" for n in range(len(args)))]
        given = dict(zip(names, args, strict=False)) | kwargs
        fixed = given.keys() - self._replaceable.intersection(kwargs)
        choice = self._tuner_cache.get(self._key(given))
        if choice is None:
            with self._lock:
                choice = self._tuner_cache.get(self._key(given)) or self._tune(args, kwargs, given, fixed)
                self._tuner_cache[self._key(given)] = choice
        if fixed.isdisjoint(choice.values):
            return choice
        return Choice(self.jit_impl, {})

    def _tune(self, args: tuple[Any, ...], kwargs: dict[str, Any], given: dict[str, Any], fixed: set[str]) -> Choice:
        function = self.jit_impl
        configs = expanded(self.configs(*args, **kwargs) if callable(self.configs) else self.configs)
        refuse_unknown_keys(function.signature, configs)
        if any(name in fixed for config in configs for name in without_options(config)):
            return Choice(function, {})  # the caller has chosen
        factory = functools.wraps(function.func.orig_func)(functools.partial(function.get_tir, *args, **kwargs))
        tuner = AutoTuner(factory, configs, self.records)
        tuner.compile_args, tuner.profile_args = CompileArgs(**function._options()), self.profile_args
        tuner.arguments = function.func._defaults | given if function.mode == "eager" else {}
        result = tuner.run()
        if function.mode == "eager":  # a scalar that is passed at run time is no reason to tune again
            self._ignored |= {var.name for var in result.func.params if var not in result.func.buffer_map}
        if result.config.get("pass_configs"):
            function = JITImpl(function.func.orig_func, **vars(options_for(tuner.compile_args, result.config)))
        return Choice(function, without_options(result.config), result)


def autotune(
    *,
    configs: Any,
    do_not_specialize: Sequence[str] | None = None,
    records: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Callable[[JITImpl], AutoTuneImpl]:
    """`configs` is a list of dicts, a dict of lists, or a function of the call's arguments that gives either.

    A change in the arguments that `do_not_specialize` names keeps the config, whose values replace those given by
    keyword. `options` are the fields of ProfileArgs.
    """
    how = ProfileArgs(**options)
    return lambda function: AutoTuneImpl(function, configs, how, do_not_specialize or (), records)
