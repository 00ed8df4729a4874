import asyncio
import threading

import numpy as np
import tensorflow as tf

from tests.serving.support import model_folder, word_model
from tfknn.errors import InputError
from tfknn.serving.merging import Runner
from tfknn.serving.saved_model import Version


class Gated:
    """A real signature whose calls wait for a gate, and whose batch sizes are noted."""

    def __init__(self, signature):
        self.signature, self.values_per_row = signature, signature.values_per_row
        self.gate, self.batches = threading.Event(), []

    def __call__(self, inputs):
        self.gate.wait()
        self.batches.append(len(inputs["inputs"]))
        return self.signature(inputs)


class MergingTest(tf.test.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        with model_folder() as folder:
            word_model().export(folder)
            cls.version = Version(folder / "1", 1)

    def run_together(self, batches):
        """The outcome of each batch, and the sizes of the calls that were made."""
        signature, runner = Gated(self.version.signatures["serving_default"]), Runner()
        self.addCleanup(runner.close)

        async def run():
            calls = [runner.run(signature, {"inputs": np.float32(batch)}) for batch in batches]
            outcomes = asyncio.gather(*calls, return_exceptions=True)
            await asyncio.sleep(0)  # Lets every call join the queue.
            signature.gate.set()
            return await outcomes

        return asyncio.run(run()), signature.batches

    def test_waiting_calls_are_merged_and_each_gets_its_own_rows(self):
        batches = [np.random.default_rng(rows).uniform(0, 9, (rows, 2)) for rows in range(1, 9)]
        outcomes, calls = self.run_together(batches)
        self.assertLessEqual(len(calls), 2)
        for batch, outcome in zip(batches, outcomes, strict=True):
            alone = self.version.signatures["serving_default"]({"inputs": np.float32(batch)})
            for name in alone:
                self.assertAllEqual(outcome[name], alone[name])

    def test_a_bad_call_neither_fails_nor_is_rescued_by_its_companions(self):
        good = [[0, 0]]
        outcomes, _ = self.run_together([good, good, [[0, np.nan]], [0], [0], [[0, 0, 0]], good])
        refused = [isinstance(outcome, InputError) for outcome in outcomes]
        self.assertEqual(refused, [False, False, True, True, True, True, False])
