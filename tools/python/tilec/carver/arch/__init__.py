"""Of the models of devices, Tilec has `driver`, and names for the targets that `Analyzer` is given."""

from dataclasses import dataclass

from ..._unsupported import other_names

__getattr__ = other_names(__name__, "*")


@dataclass(frozen=True)
class CUDA:
    target: object = "cuda"


@dataclass(frozen=True)
class CDNA:
    target: object = "hip"
