"""The language: `import tilec.language as T`. It is the cuda dialect, whatever the target."""

from .._dialects import become_dialect

become_dialect(globals(), "cuda")
