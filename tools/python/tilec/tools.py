"""Of TileLang's tools, Tilec has `Analyzer`, whose figures are those of `explain`."""

from dataclasses import dataclass

from . import _native
from ._targets import Place, target_name
from ._tracing import PrimFunc
from ._unsupported import other_names
from .carver.arch import CDNA, CUDA
from .jit.debugging import Explanation

__getattr__ = other_names(__name__, "*")


@dataclass(frozen=True)
class AnalysisResult:
    """The time is in seconds. It and the two rates are None for a target that has no model."""

    total_flops: int
    total_global_bytes: int
    estimated_time: float | None
    expected_tflops: float | None
    expected_bandwidth_GBps: float | None


class Analyzer:
    @staticmethod
    def analysis(fn: PrimFunc, device: CUDA | CDNA) -> AnalysisResult:
        place = Place.choose(target_name(device.target))
        data = Explanation(*_native.explain(fn.program_for(place.target), place.options(), (), (), 0)).data
        flops, size, microseconds = (
            sum(launch[figure] * launch["repeats"] for launch in data["launches"])
            for figure in ("gemm_operations", "loaded_bytes", "microseconds")
        )
        if microseconds == 0:
            return AnalysisResult(round(flops), round(size), None, None, None)
        seconds = microseconds / 1e6
        return AnalysisResult(round(flops), round(size), seconds, flops / seconds / 1e12, size / seconds / 1e9)
