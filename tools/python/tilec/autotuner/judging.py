"""Running a candidate once, and deciding whether it is right."""

from collections.abc import Sequence
from typing import Any

from .. import _native
from .._calls import Call, Compiled
from ..jit import JITKernel
from ..profiler import as_list, assert_outputs_close
from .options import ProfileArgs

Written = dict[str, Any]  # the tensors that a kernel wrote, by name
# Each opinion keeps a set of results alive.
MOST_OPINIONS = 4


def copy_of(tensor: Any) -> Any:
    return tensor.new_empty_strided(tensor.shape, tensor.stride()).copy_(tensor.detach())


def with_own_written(compiled: Compiled, inputs: Sequence[Any]) -> list[Any]:
    """The inputs, with a copy of each tensor that the kernel writes."""
    parameters = [each for n, each in enumerate(compiled.parameters) if n not in compiled.outputs]
    if len(parameters) != len(inputs):
        raise ValueError(f"the kernel takes {len(parameters)} inputs, but tuning was given {len(inputs)}")
    pairs = zip(parameters, inputs, strict=True)
    return [copy_of(given) if each.is_written and given is not None else given for each, given in pairs]


def check_with_reference(kernel: JITKernel, compiled: Compiled, inputs: Sequence[Any], how: ProfileArgs) -> None:
    """Raises AssertionError if `ref_prog` computes something else."""
    assert how.ref_prog
    own, theirs = with_own_written(compiled, inputs), with_own_written(compiled, inputs)
    outputs, expected = as_list(kernel(*own)), as_list(how.ref_prog(*theirs))
    if how.manual_check_prog:
        how.manual_check_prog(outputs, expected)
        return
    if not outputs:  # the kernel works in place, and the reference may too
        written = [n for n, given in enumerate(inputs) if own[n] is not given]
        outputs, expected = [own[n] for n in written], expected or [theirs[n] for n in written]
    assert_outputs_close(outputs, expected, how.rtol, how.atol, how.max_mismatched_ratio)


def written_by(kernel: JITKernel, compiled: Compiled, inputs: Sequence[Any]) -> Written:
    """Outputs start as zeros, so that an element which no candidate writes is the same in all."""
    outputs = dict(zip(compiled.outputs, as_list(kernel(*with_own_written(compiled, inputs))), strict=True))
    rest = iter(with_own_written(compiled, inputs))
    arguments = tuple(outputs[n].zero_() if n in outputs else next(rest) for n in range(len(compiled.parameters)))
    Call.by_parameters(compiled, arguments, {}, list, allocates=False).plan(arguments, {}).call(arguments, {})
    pairs = zip(compiled.parameters, arguments, strict=True)
    return {each.name: given for each, given in pairs if each.is_written and given is not None}


def difference(got: Written, want: Written, kernel: JITKernel) -> str | None:
    """By the rule of `tilec tune`, for the tensors that have the same name, type and shape in both."""
    import torch

    for name, wanted in want.items():
        if name not in got or (got[name].dtype, got[name].shape) != (wanted.dtype, wanted.shape):
            continue
        kind = str(wanted.dtype).removeprefix("torch.")
        rtol = _native.relative_tolerance(kernel.prim_func.program, kind, not kernel.target.startswith("cpu"))
        if rtol:
            a, b = (each.double() if kind == "float64" else each.float() for each in (got[name], wanted))
            atol = rtol * float(b.abs().nan_to_num(torch.nan, torch.nan, torch.nan).nanmean().nan_to_num())
            differs = ~torch.isclose(a, b, rtol, atol, equal_nan=True)
        else:
            a, b = (each.contiguous().view(-1).view(torch.uint8) for each in (got[name], wanted))
            differs = (a != b).view(-1, wanted.element_size()).any(1)
        if count := int(differs.sum()):
            return f"'{name}' differs from what most candidates give in {count} of {wanted.numel()} elements"
    return None


class Vote:
    """With no reference, the candidates that agree with most others are right. In a tie, the earliest are."""

    def __init__(self) -> None:
        self._opinions: list[tuple[Written, list[int]]] = []
        self._reports: dict[int, str] = {}

    def cast(self, candidate: int, written: Written, kernel: JITKernel) -> None:
        for results, holders in self._opinions:
            report = difference(written, results, kernel)
            if report is None:
                holders.append(candidate)
                self._reports[candidate] = "its results differ from what most candidates give"
                return
            self._reports.setdefault(candidate, report)
        self._reports.setdefault(candidate, "its results differ from what most candidates give")
        if len(self._opinions) == MOST_OPINIONS:
            self._opinions.pop(min(range(1, MOST_OPINIONS), key=lambda n: len(self._opinions[n][1])))
        self._opinions.append((written, [candidate]))

    def losers(self) -> dict[int, str]:
        """Each with its report."""
        winners = max((holders for _, holders in self._opinions), key=len, default=[])
        return {candidate: report for candidate, report in self._reports.items() if candidate not in winners}
