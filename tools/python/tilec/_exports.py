"""Public names that are imported when they are first used: each with its module and its attribute there."""

EXPORTS: dict[str, tuple[str, str]] = {}
