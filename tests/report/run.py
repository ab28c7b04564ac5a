#!/usr/bin/env python3
"""Drives a pass diff report in headless Chromium. Usage: run.py TILEC. Exits with 69 if there is no Chromium."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from browser import Browser

HOSTILE = "</script><img src=x onerror=window.hacked=1><!--"
KERNEL = f"""import tilelang.language as T
@T.prim_func
def square(A: T.Tensor((64, 64), "float16"), C: T.Tensor((64, 64), "float32")):
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 64), "float16")
        c = T.alloc_fragment((64, 64), "float32")
        T.copy(A, a)
        T.gemm(a, a, c, clear_accum=True)
        T.print(A[0, 0], msg="{HOSTILE}")
        T.copy(c, C)
"""


def write_report(folder: Path, *options: str, verifies: bool = False) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "square.py").write_text(KERNEL)
    settings = {
        "TILELANG_PASS_DIFF": "html",
        "TILELANG_PASS_DIFF_OUTPUT": str(folder),
        "TILELANG_PASS_DIFF_VERIFY": str(int(verifies)),
    }
    command = [sys.argv[1], "compile", str(folder / "square.py"), *options, "-o", str(folder / "out.cu")]
    subprocess.run(command, env=os.environ | settings, check=True)
    (page,) = folder.glob("pass_diff_*.html")
    return page


class Report(unittest.TestCase):
    browser: Browser
    page: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, folder, ignore_errors=True)
        cls.page = write_report(folder, "--target", "cuda:sm_80")
        cls.browser = Browser("chromium", folder / "profile")
        cls.addClassCleanup(cls.browser.close)

    def setUp(self) -> None:
        self.browser.open(self.page.as_uri())

    def tearDown(self) -> None:
        errors, self.browser.errors = self.browser.errors, []
        self.assertEqual(errors, [])

    def test_buttons(self) -> None:
        browser = self.browser
        self.assertEqual(browser.texts("[data-kind=unchanged][open]"), [])
        browser.click("#expand")
        self.assertEqual(browser.texts(".pass-section:not([open])"), [])
        browser.click("#view")
        browser.wait_for("document.querySelector('table.split .word')")
        browser.click("#collapse")
        self.assertEqual(browser.texts(".pass-section[open]"), [])
        background = "getComputedStyle(document.body).backgroundColor"
        before = browser.value(background)
        browser.click(".theme-btn")
        self.assertNotEqual(browser.value(background), before)

    def test_copying(self) -> None:
        self.browser.value("navigator.clipboard.writeText = async text => { window.copied = text }")
        self.browser.click("#input .tools button")
        self.assertEqual(
            self.browser.value("window.copied"), json.loads(self.page.with_suffix(".json").read_text())["input"]["text"]
        )

    def test_keys_and_links(self) -> None:
        for key in "jjjk":
            self.browser.press(key)
        self.assertEqual(self.browser.texts("nav .current"), self.browser.texts("nav .changed")[:1])
        self.browser.open(self.page.as_uri() + "#source")
        self.assertIn("__global__", self.browser.texts("#source[open] table")[0])

    def test_provenance(self) -> None:
        self.browser.click('aside [data-origin="0:8"]')
        steps = self.browser.texts("#answer table")
        self.assertIn("T.gemm(", steps[0])
        self.assertIn("T.ldmatrix(", steps[-2])
        self.assertIn("Generated source", self.browser.texts("#answer a")[-1])
        self.assertIn("mma", steps[-1])
        self.assertNotIn("print", "".join(steps))
        self.browser.click('nav a[href="#input"]')
        self.browser.click('#input [data-origin="0:7"]')
        self.assertIn("T.copy(A, a)", self.browser.texts("aside .selected")[0])

    def test_provenance_reaches_llvm(self) -> None:
        self.browser.open(write_report(self.page.with_name("cpu"), "--target", "cpu").as_uri())
        self.browser.click('aside [data-origin="0:9"]')
        self.assertIn("Generated source", self.browser.texts("#answer a")[-1])
        self.assertIn("@printf", self.browser.texts("#answer table")[-1])
        self.assertNotIn("store", self.browser.texts("#answer table")[-1])

    def test_a_verdict_marks_the_guilty_pass(self) -> None:
        options = ["--target", "cuda:sm_80", "--skip-pass", "ThreadSync"]
        self.browser.open(write_report(self.page.with_name("racy"), *options, verifies=True).as_uri())
        self.assertEqual(len(self.browser.texts("nav .guilty")), 1)
        self.assertIn("data race", self.browser.texts(".pass-section.guilty[open] .verdict")[0])
        self.assertIn("first bad pass", self.browser.texts("#summary .failure")[0])

    def test_the_source_shown_is_the_source_built(self) -> None:
        self.browser.click('nav a[href="#source"]')
        self.assertEqual(self.browser.texts("#source .code"), self.page.with_name("out.cu").read_text().splitlines())

    def test_search_finds_the_users_string_as_text(self) -> None:
        self.browser.press("/")
        self.browser.call("Input.insertText", text="<img")
        self.browser.press("Enter")
        self.assertIn(HOSTILE, self.browser.texts("#answer table")[0])
        self.assertEqual(self.browser.texts("img"), [])
        self.assertIsNone(self.browser.value("window.hacked"))

    def test_a_comparison_holds_both_stages(self) -> None:
        trace = json.loads(self.page.with_suffix(".json").read_text())
        self.browser.click(".compare button")
        self.assertEqual(self.browser.texts("#answer .code:not(.add)"), trace["input"]["text"].splitlines())
        self.assertEqual(self.browser.texts("#answer .code:not(.del)"), trace["stages"][-1]["text"].splitlines())

    def test_figures_and_layouts(self) -> None:
        self.assertIn("shared bytes: 8192", self.browser.texts("#input .figure"))
        self.browser.click(".layouts summary")
        self.browser.wait_for("document.querySelector('canvas')")
        cell = self.browser.value("document.querySelector('canvas').width") // 64
        self.browser.value(f"document.querySelector('canvas').onmousemove({{offsetX: {cell * 3}, offsetY: {cell}}})")
        self.assertEqual(self.browser.texts("figure .status")[0], "[1, 3]: thread 5, register 1")

    def explain(self, name: str, verb: str, *words: str) -> Path:
        page, matmul = self.page.with_name(name), Path(__file__).resolve().parents[2] / "docs/examples/matmul.py"
        command = [sys.argv[1], verb, str(matmul), "--target", "cuda:sm_90a", "--report", str(page), *words]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return page

    def choose_other_compile(self, file: Path) -> None:
        picker = self.browser.call("Runtime.evaluate", expression="document.querySelector('#other')")["result"]
        self.browser.call("DOM.setFileInputFiles", files=[str(file)], objectId=picker["objectId"])
        self.browser.wait_for(f"document.querySelector('#answer b')?.textContent.startsWith('{file.name}')")

    def test_it_opens_on_the_summary(self) -> None:
        self.assertEqual(self.browser.texts("#summary .hunk"), ["Verdict", "What costs most", "Planned schedule"])
        self.assertLess(self.browser.value("document.querySelector('#summary').getBoundingClientRect().top"), 100)
        self.assertIn("1 blocks of 128", self.browser.texts("#summary .figure"))

    def test_costs_lead_to_their_lines_and_two_compiles_are_compared(self) -> None:
        sizes = ["-DM=4096", "-DN=4096"]
        fast = self.explain("fast.html", "explain", *sizes, "-DK=4096")
        self.browser.open(self.explain("slow.html", "explain", *sizes, "-DK=4095").as_uri())
        self.assertIn("unaligned-rows", self.browser.texts("#summary .cost")[0])
        self.browser.click("#summary .cost a")
        self.assertIn("T.copy(A[", self.browser.texts("aside .selected")[0])
        self.choose_other_compile(fast)
        theirs, ours = self.browser.texts("#answer .columns > div")
        self.assertIn("No line costs much", theirs)
        self.assertIn("unaligned-rows", ours)
        self.assertEqual(self.browser.texts("#answer option")[0], "Input")
        self.assertIn("4095", self.browser.texts("#answer .code.add")[0])

    def test_a_trace_can_be_compared_and_another_file_cannot(self) -> None:
        self.choose_other_compile(self.page.with_suffix(".json"))
        self.assertIn("are the same", self.browser.texts("#answer > .remark")[0])
        self.choose_other_compile(self.page.with_name("square.py"))
        self.assertIn("neither a report nor a trace", self.browser.texts("#answer .failure")[0])

    def test_the_timeline_stands_beside_the_plan(self) -> None:
        self.browser.open(
            self.explain("timed.html", "profile", "--engine=sim", "-DM=128", "-DN=128", "-DK=128").as_uri()
        )
        self.assertIn("which a producer fills", self.browser.texts("#summary .plan")[-1])
        self.assertEqual(len(self.browser.texts(".lane")), 2)
        self.assertEqual(
            self.browser.texts(".lane:last-child .issue")[:2], ["line 19: issue tma_load", "line 23: issue tma_load"]
        )
        width = "document.querySelector('.lane').offsetWidth"
        before = self.browser.value(width)
        self.browser.value("Object.assign(document.querySelector('[type=range]'), {value: 2}).oninput()")
        self.assertAlmostEqual(self.browser.value(width) / before, 4, delta=0.1)

    def test_a_page_that_ends_within_a_pass_blames_it(self) -> None:
        text = self.page.read_text()
        cut = self.page.with_name("cut.html")
        cut.write_text(
            text[: text.index('<details class="pass-section" id="pass-3"')] + '<p class="begun" hidden>Doomed</p>\n'
        )
        self.browser.open(cut.as_uri())
        self.assertEqual(self.browser.texts("nav .failed .name"), ["3: Doomed"])
        self.assertIn("def square", self.browser.texts("#pass-3 table")[0])


if __name__ == "__main__":
    if not shutil.which("chromium"):
        sys.exit(69)
    unittest.main(argv=sys.argv[:1])
