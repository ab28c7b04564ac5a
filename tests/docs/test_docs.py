"""Runs the commands and snippets of the manual, and checks its links. Usage: test_docs.py BUILD CXX.

In the pages that are run, a Python block that starts with `# NAME.py` is saved under that name, and any other is run.
An indented line is a command. Each line of a `text` block, but for "...", must be in what the last command printed.
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT, BUILD = Path(__file__).resolve().parents[2], Path(sys.argv[1]).resolve()
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These make the build that is being tested, or another one. .ci/run has them, the last two through set_up.
SET_UP = ("tools/quickstart", "tools/test", "tools/lint", "cmake -S", "tools/setup/install")
BLOCKS = re.compile(r"^```(\w+)\n(.*?)^```$|^    (\S[^\n]*)$", re.M | re.S)
PROGRAM = """#include <tilec/driver/compile.h>
#include <tilec/script/load.h>
using namespace tilec;
int main() {
  const Tensor a(DType::Float16, {1024, 1024}), b = a.clone();
  %s
  return c.shape() == a.shape() ? 0 : 1;
}"""


def without_code(text):
    return re.sub(r"^```.*?^```$|^    .*?$|`[^`\n]*`", "", text, flags=re.M | re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.M | re.S), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(unittest.TestCase):
    def run_page(self, page):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, real in {
            "build": BUILD,
            "docs": ROOT / "docs",
            "matmul.py": ROOT / "docs/examples/matmul.py",
        }.items():
            (folder / name).symlink_to(real)
        paths = {
            "PATH": f"{BUILD}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": f"{BUILD}/python",
        }
        printed, commands = "", 0
        for language, text, command in BLOCKS.findall(page.read_text("utf-8")):
            saved = re.match(r"# (\w+\.py)\n", text)
            if language == "text":
                for line in set(text.splitlines()) - {"..."}:
                    self.assertIn(line, printed)
            elif language == "python":
                (folder / (saved[1] if saved else "snippet.py")).write_text(text, "utf-8")
                command = "" if saved else "python3 snippet.py"
            elif language == "cpp":
                (folder / "snippet.cpp").write_text(PROGRAM % text)
                libraries = f"-I{ROOT}/include -L{BUILD}/lib -Wl,-rpath,{BUILD}/lib -ltilec"
                command = (
                    f"{sys.argv[2]} -std=c++20 {os.environ.get('CXXFLAGS', '')} snippet.cpp {libraries} && ./a.out"
                )
            if not command or command.startswith(SET_UP):
                continue
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            done = subprocess.run(command, shell=True, cwd=folder, env=os.environ | paths, **streams)
            status = re.search(r"# exits with (\d+)", command)
            self.assertEqual(done.returncode, int(status[1]) if status else 0, f"{command}\n{done.stdout}")
            printed, commands = done.stdout, commands + 1
        self.assertGreater(commands, 2)

    def test_the_pages_run(self):
        for page in ("README.md", "docs/tutorial.md", "docs/debugging-a-pass.md"):
            with self.subTest(page):
                self.run_page(ROOT / page)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for link in re.findall(r"\]\(([^)]+)\)", without_code(page.read_text("utf-8"))):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                with self.subTest(page=page.name, link=link):
                    self.assertTrue(link.startswith("https://") or target.exists())
                    if anchor and not link.startswith("https://"):
                        self.assertIn(anchor, anchors_of(target))

    def test_the_readme_lists_every_page(self):
        readme = PAGES[0].read_text("utf-8")
        self.assertEqual([page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme], [])

    def test_every_variable_is_among_the_options(self):
        sources = [
            file for folder in ("src", "backends", "tools/python/tilec") for file in (ROOT / folder).rglob("*.*")
        ]
        texts = (file.read_text("utf-8") for file in sources if file.suffix in (".cpp", ".py"))
        names = {name for text in texts for name in re.findall(r'"(TILEC_[A-Z_]+)"', text)}
        page = (ROOT / "docs/options.md").read_text("utf-8")
        self.assertIn("TILEC_CACHE_DIR", names)
        self.assertEqual([name for name in sorted(names) if f"`{name}" not in page], [])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
