"""Tuning from Python, on the CPU. It needs PyTorch."""

import contextlib
import importlib.util
import io
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import tilelang
import tilelang.language as T
from tilelang.autotuner import AutoTuner, set_autotune_inputs

torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None


def doubling(n=64, block=16, factor=2, covered=None):
    assert block > 0, "no block is empty"

    @T.prim_func
    def double(A: T.Tensor((n,), "float32"), B: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(covered or n, block), threads=32) as b:
            for i in T.Parallel(block):
                B[b * block + i] = A[b * block + i] * factor

    return double


def tuned(configs, **options):
    return tilelang.autotune(configs=configs, warmup=1, rep=1, **options)(
        tilelang.jit(out_idx=[1], target="cpu")(doubling)
    )


@unittest.skipUnless(torch, "needs PyTorch")
class Tuning(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(mock.patch.dict(os.environ, TILEC_CACHE_DIR=str(self.folder)))
        self.progress = self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def sweeps(self):
        return self.progress.getvalue().count(": compiling ")

    def outcomes(self, configs, **options):
        records = self.folder / "records.jsonl"
        kernel = tuned(configs, records=records, **options)()
        return kernel, [json.loads(line)["outcome"] for line in records.read_text().splitlines()]

    def test_the_reference_rejects_wrong_candidates(self):
        configs = [{"factor": 3}, {"factor": 3, "block": 8}, {"block": 0}, {"block": 32}]
        kernel, outcomes = self.outcomes(configs, ref_prog=lambda a: a * 2)
        self.assertEqual(outcomes, ["wrong", "wrong", "failed", "timed"])
        self.assertEqual(kernel.config, {"block": 32})
        self.assertGreater(kernel.latency * kernel.ref_latency, 0)
        self.assertTrue(torch.equal(kernel(torch.ones(64)), torch.full([64], 2.0)))
        self.assertIn("[3/4] block=0: failed: no block is empty", self.progress.getvalue())

    def test_with_no_reference_most_candidates_are_right(self):
        _, outcomes = self.outcomes([{"factor": 3}, {"block": 8}, {"covered": 32}, {"block": 32}])
        self.assertEqual(outcomes, ["wrong", "timed", "wrong", "timed"])

    def test_elements_that_none_writes_do_not_count(self):
        _, outcomes = self.outcomes({"block": [4, 8, 16], "covered": [32]})
        self.assertEqual(outcomes, ["timed"] * 3)

    def test_no_right_candidate_is_an_error(self):
        with self.assertRaisesRegex(RuntimeError, "no candidate of doubling is right"):
            tuned([{"factor": 3}], ref_prog=lambda a: a * 2)()
        with self.assertRaisesRegex(ValueError, "the key 'blocks'"):
            tuned([{"blocks": 3}])()

    def test_results_are_remembered_until_the_program_changes(self):
        configs = {"block": [8, 16]}
        first = tuned(configs)()
        again = tuned(configs)()
        self.assertEqual((self.sweeps(), again.config, again.latency), (1, first.config, first.latency))
        tuned(configs)(factor=5)
        self.assertEqual(self.sweeps(), 2)

    def test_a_remembered_choice_is_checked_against_a_new_reference(self):
        configs = {"factor": [2, 3]}
        self.assertEqual(tuned(configs, ref_prog=lambda a: a * 2)().config, {"factor": 2})
        self.assertEqual(tuned(configs, ref_prog=lambda a: a * 3)().config, {"factor": 3})

    def test_another_device_is_tuned_anew(self):
        self.outcomes({"block": [8, 16]})
        path = self.folder / "records.jsonl"
        lines = [json.loads(line) | {"device": "another"} for line in path.read_text().splitlines()]
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        self.outcomes({"block": [8, 16]})
        self.assertEqual(self.sweeps(), 2)

    def test_the_command_finds_the_records(self):
        records = self.folder / "records.jsonl"
        tuner = AutoTuner.from_kernel(doubling, [{"block": 4}], records).set_compile_args(target="cpu")
        self.assertEqual(tuner.run(warmup=1, rep=1).config, {"block": 4})
        words = ["compile", __file__, "--kernel", "doubling", "--target", "cpu", "--emit", "json"]
        outputs = [
            subprocess.run([os.environ["TILEC_COMMAND"], *words, *more], capture_output=True, check=True).stdout
            for more in (["--records", records], ["-D", "block=4"], [])
        ]
        self.assertEqual(outputs[0], outputs[1])
        self.assertNotEqual(outputs[0], outputs[2])

    def test_an_unspecialised_size_keeps_the_config_but_not_the_kernel(self):
        function = tuned({"block": [8, 16]}, do_not_specialize=["n"])
        self.assertEqual([len(function(n)(torch.ones(n))) for n in (64, 96)], [64, 96])
        self.assertEqual(self.sweeps(), 1)

    def test_values_that_the_caller_gives_are_not_tuned(self):
        self.assertIsNone(tuned({"block": [8, 16]})(block=4).config)

    def test_an_unspecialised_keyword_gives_way_to_the_config(self):
        function = tuned({"factor": [2, 3]}, do_not_specialize=["factor"], ref_prog=lambda a: a * 3)
        for kernel in (function(factor=5), function(factor=7)):
            self.assertEqual(kernel.config, {"factor": 3})
            self.assertTrue(torch.equal(kernel(torch.ones(64)), torch.full([64], 3.0)))
        self.assertEqual(self.sweeps(), 1)

    def test_the_current_device_can_hold_inputs(self):
        from tilelang.utils.device import get_current_device

        self.assertEqual(torch.ones(1, device=get_current_device()).is_cuda, torch.cuda.is_available())

    def test_an_eager_kernel_changes_its_arguments_once(self):
        @tilelang.autotune(configs=[{"block": 8}, {"block": 16, "pass_configs": {"tl.enable_fast_math": True}}], rep=2)
        @tilelang.jit
        def double(A, step: T.float32, block=4):
            n = T.const("n")
            A: T.Tensor[[n], T.float32]
            with T.Kernel(T.ceildiv(n, block), threads=32) as b:
                for i in T.Parallel(block):
                    A[b * block + i] += step

        a = torch.zeros(32)
        double(a, 1.0)
        double(a, 2.0)
        self.assertEqual((a.tolist(), self.sweeps()), ([3.0] * 32, 1))

    def test_given_inputs_are_used(self):
        seen = []
        with set_autotune_inputs(torch.arange(64.0)):
            tuned([{"block": 8}], ref_prog=lambda a: seen.append(a) or a * 2)()
        self.assertTrue(torch.equal(seen[0], torch.arange(64.0)))


if __name__ == "__main__":
    unittest.main()
