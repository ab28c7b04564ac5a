"""Writing files."""

import os
import threading


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Atomically, and making the folder if need be."""
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    draft = f"{os.fspath(path)}.{threading.get_native_id()}.tmp"
    with open(draft, "w", encoding="utf-8", errors="surrogateescape") as file:
        file.write(text)
    os.replace(draft, path)
