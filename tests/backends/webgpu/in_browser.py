#!/usr/bin/env python3
"""Checks WebGPU output in a headless Chromium, whose adapter is SwiftShader and whose WGSL compiler is Tint.

    in_browser.py modules TILEC     runs the example page, and ES modules with good and bad arguments
    in_browser.py shaders FOLDER    has Tint judge each shader that TILEC_EDIT_SOURCE left in the folder

Exits with 69, which ctest takes as skipped, if there is no Chromium or nothing to judge.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
sys.path.append(str(ROOT / "tests" / "report"))
from browser import Browser  # type: ignore[import-not-found]  # noqa: E402

UNAVAILABLE = 69
FLAGS = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]
MODULES = {"scalars": "webgpu:core", "long_grid": "webgpu", "two_launches": "webgpu", "rows": "webgpu:threads64"}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def visiting(site: Path, page: str) -> Iterator[Browser]:
    """WebGPU needs a secure origin, which a loopback address is."""
    shutil.copy(HERE / "checks.js", site)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=str(site)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    browser = Browser("chromium", site / "profile", FLAGS)
    try:
        browser.open(f"http://127.0.0.1:{server.server_port}/{page}")
        yield browser
    finally:
        browser.close()
        server.shutdown()


def check_modules(site: Path, tilec: str) -> Iterator[str]:
    subprocess.run([ROOT / "docs/examples/webgpu/make", site, "100"], env=os.environ | {"TILEC": tilec}, check=True)
    for kernel, target in MODULES.items():
        words = ["--kernel", kernel, "--target", target, "--emit", "module", "-o", str(site / f"{kernel}.js")]
        subprocess.run([tilec, "compile", str(HERE / "kernels" / "launches.py"), *words], check=True)
    if '"n": number | bigint;\n  "A": GPUBuffer;' not in (types := (site / "rows.d.ts").read_text()):
        yield f"the types lack an argument:\n{types}"
    with visiting(site, "index.html") as browser:
        browser.wait_for("!document.querySelector('#status').textContent.startsWith('Running')", seconds=200)
        shown = browser.texts("tbody tr, #status")
        if [("agrees" in row and "GFLOP/s" in row) for row in shown] != [True, True, False]:
            yield f"the page shows {shown}"
        yield from browser.value("import('./checks.js').then(checks => checks.problemsOfModules())")


def check_shaders(site: Path, shaders: list[Path]) -> Iterator[str]:
    with visiting(site, "") as browser:

        def judge(wgsl: str) -> str:
            return str(browser.value(f"import('./checks.js').then(checks => checks.complaints({json.dumps(wgsl)}))"))

        parted = "@compute @workgroup_size(2) fn f(@builtin(local_invocation_index) n: u32) {"
        if "uniform control flow" not in judge(parted + "if n == 0 { workgroupBarrier(); } }"):
            yield "a barrier that only one thread reaches was accepted"
        yield from (f"{shader}: {said}" for shader in shaders if (said := judge(shader.read_text())))


def main(what: str, path: str) -> int:
    shaders = sorted(Path(path).glob("*.webgpu"))
    if not shutil.which("chromium") or (what == "shaders" and not shaders):
        return UNAVAILABLE
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as site:
        problems = list(check_shaders(Path(site), shaders) if what == "shaders" else check_modules(Path(site), path))
    print(*problems, f"{len(problems)} problems" + f" in {len(shaders)} shaders" * bool(shaders), sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
