"""Makes `tilelang` and `tvm` importable as names for Tilec's modules. See docs/tilelang.md."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import tilec

from ._errors import UsageError
from ._exports import EXPORTS
from ._unsupported import Unsupported

# The release of TileLang whose interface this is, as programs compare it.
VERSION = "0.1.16"

# Modules that Tilec keeps elsewhere. All that lies below one with a final dot is that same module.
MOVED = {
    "tilec.autotuner.capture": "tilec.autotuner",
    "tilec.autotuner.param": "tilec.autotuner",
    "tilec.autotuner.tuner": "tilec.autotuner",
    "tilec.carver.arch.driver.cuda_driver": "tilec.carver.arch.driver",
    "tilec.cuda.debug": "tilec.cuda.language",
    "tilec.cuda.intrinsics.": "tilec.intrinsics",
    "tilec.cuda.language.intrinsics": "tilec.intrinsics",
    "tilec.cuda.language.": "tilec.cuda.language",
    "tilec.cuda.target": "tilec.utils.target",
    "tilec.backend.target": "tilec.utils.target",
    "tilec.dtypes": "tilec.language.dtypes",
    "tilec.engine.lower": "tilec.engine",
    "tilec.engine.param": "tilec.engine",
    "tilec.intrinsics.": "tilec.intrinsics",
    "tilec.language.tir.exports": "tilec._dialect_exports",
    "tilec.language.tir.ir": "tilec.language.common",
    "tilec.language.tir.op": "tilec.language.common",
    "tilec.layout.fragment": "tilec.layout",
    "tilec.layout.layout": "tilec.layout",
    "tilec.layout.swizzle": "tilec.layout",
    "tilec.metal.target": "tilec.utils.target",
    "tilec.primitives.gemm.base": "tilec.language.common",
    "tilec.profiler.bench": "tilec.profiler",
    "tilec.quantize.": "tilec.quantize",
    "tilec.rocm.intrinsics.": "tilec.rocm.intrinsics",
    "tilec.rocm.language.": "tilec.rocm.language",
    "tilec.rocm.target": "tilec.utils.target",
    "tilec.tileop.base": "tilec.language.common",
    "tilec.transform.pass_config": "tilec.transform",
    "tilec.transform.simplify": "tilec.transform",
    "tilec.tvm.runtime": "tilec.tvm",
    "tilec.tvm.script.tir": "tilec.language.common",
    "tilec.tvm.script.tirx": "tilec.language.common",
    "tilec.tvm.testing.": "tilec.testing",
    "tilec.tvm.tir.expr": "tilec.tvm.tir",
    "tilec.tvm.tir.op": "tilec.tvm.tir",
    "tilec.tvm.tir.transform": "tilec.transform",
    "tilec.tvm.transform": "tilec.transform",
    "tilec.tvm.ir.transform": "tilec.transform",
}
# The one emitter whose name depends on its module.
WGMMA_MODULE = "wgmma_macro_generator"
# TileLang's modules that can be imported, with all below them, but whose every name refuses to be used.
REFUSED = (
    "_ffi_api analysis backend cache carver contrib cuda.backend cuda.op cuda.pipeline cuda.transform engine errors "
    "instrumentation ir jit.abi jit.adapter jit.diagnostics language.eager language.kernel language.tir layout.cute "
    "metal.intrinsics primitives tileop tools tvm"
)


def _is_below(name: str, parent: str) -> bool:
    return f"{name}.".startswith(f"{parent}.")


def _own_name(name: str) -> str:
    root, dot, rest = name.partition(".")
    own = f"tilec{dot}{rest}" if root != "tvm" else f"tilec.{name}"
    if _is_below(own, "tilec.tvm.tirx"):
        own = own.replace("tirx", "tir", 1)
    if own.endswith(f".{WGMMA_MODULE}"):
        return "tilec._wgmma_intrinsics"
    return next((new for old, new in MOVED.items() if own == old or (old[-1] == "." and _is_below(own, old[:-1]))), own)


def _exists(own: str) -> bool:
    try:
        return own in sys.modules or importlib.util.find_spec(own) is not None
    except ModuleNotFoundError:
        return False


def _is_known(own: str) -> bool:
    return _exists(own) or any(_is_below(own, f"tilec.{refused}") for refused in REFUSED.split())


class RefusedModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return find_module(f"{self.__name__}.{name}", is_real=True) or Unsupported(f"{self.__name__}.{name}")


def find_module(name: str, is_real: bool = False) -> ModuleType | None:
    """What a module of TileLang's, TVM's or Tilec's is here. With `is_real`, not one that only refuses."""
    own = _own_name(name)
    if _exists(own):
        module = importlib.import_module(own)
    elif not is_real and _is_known(own):
        module = RefusedModule(own.replace("tilec.tvm", "tvm", 1).replace("tilec", "tilelang", 1))
    else:
        return None
    vars(module).setdefault("__path__", [])  # or Python would not look for modules below it
    return module


class TileLang(ModuleType):
    """`tilec` itself, but for its name and its version."""

    def __getattr__(self, name: str) -> object:
        if hasattr(tilec, name) and not name.startswith("__"):
            return vars(self).setdefault(name, getattr(tilec, name))
        if name.startswith("register_") and name.endswith("_postproc"):
            return Unsupported(f"tilelang.{name}")
        if found := not name.startswith("__") and find_module(f"tilec.{name}"):
            return found
        raise AttributeError(f"Tilec has no 'tilelang.{name}'")

    def __setattr__(self, name: str, value: object) -> None:
        # Importing `tilelang.jit` would otherwise put the module in the decorator's place.
        if not isinstance(value, ModuleType):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return dir(tilec)


class Finder:
    """Finds and loads the aliases, and answers `importlib.metadata` for TileLang."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        root = name.partition(".")[0]
        is_tvm_itself = root == "tvm" and getattr(sys.modules.get("tvm"), "__name__", None) == "tvm"
        if root not in ("tilelang", "tvm") or is_tvm_itself or not _is_known(_own_name(name)):
            return None
        # torch.compile refuses to trace the folder that `tvm` comes from.
        origin = tilec.__file__ if name.startswith("tilelang") else None
        return ModuleSpec(name, self, origin=origin, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = find_module(module.__name__) or module

    def find_distributions(self, context: Any = None) -> list[object]:
        if getattr(context, "name", None) != "tilelang":
            return []
        from importlib.metadata import Distribution
        from pathlib import Path

        class Described(Distribution):
            def read_text(self, filename: str) -> str | None:
                text = f"Metadata-Version: 2.1\nName: tilelang\nVersion: {VERSION}\nSummary: Tilec, as TileLang\n"
                return text if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return Path(tilec.__file__).parent.parent / path

        return [Described()]


def install() -> None:
    """From now on `import tilelang` and `import tvm` give Tilec. It may be called again."""
    if isinstance(sys.modules.get("tilelang"), TileLang):
        return
    if "tilelang" in sys.modules:
        raise UsageError("TileLang itself has been imported already, so its name cannot stand for Tilec")
    finder, module = Finder(), TileLang("tilelang", tilec.__doc__)
    sys.meta_path.insert(0, finder)
    vars(module).update(__version__=VERSION, __file__=tilec.__file__, __path__=[], __package__="tilelang")
    vars(module).update(__spec__=finder.find_spec("tilelang"), __loader__=finder, __all__=[*tilec.__all__, *EXPORTS])
    sys.modules["tilelang"] = module
    # Importing this module would put it in the place of the function `engine.lower`.
    sys.modules["tilelang.engine.lower"] = importlib.import_module("tilec.engine")
