"""TVM raises its InternalError for mistakes in kernels too, so both names catch whatever Tilec reports."""

from .._errors import Error

TVMError = InternalError = DiagnosticError = Error
