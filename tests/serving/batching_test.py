import asyncio
import dataclasses
import threading
from unittest import mock

import numpy as np
import tensorflow as tf

import tfknn
from tests.serving.support import model_folder
from tfknn.errors import InputError
from tfknn.serving import batching
from tfknn.serving.version import Version
from tfknn.serving.workers import Workers


def points(rows):
    return np.random.default_rng(rows).uniform(0, 9, (rows, 2)).astype(np.float32)


class BatchingTest(tf.test.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        with model_folder() as folder:
            tfknn.Classifier(points(2000), np.arange(2000) % 3).export(folder)
            cls.signatures = Version(folder / "1", 1).signatures

    def setUp(self):
        super().setUp()
        workers = Workers()
        self.addCleanup(workers.close, 10)
        self.scheduler = batching.Scheduler(workers)
        self.gate, self.calls = threading.Event(), []
        self.addCleanup(self.gate.set)

    def gated(self, name):
        """A real signature whose calls wait for the gate, and whose numbers of rows are noted."""

        def function(inputs):
            self.gate.wait()
            self.calls.append(len(inputs["inputs"]))
            return self.signatures[name].function(inputs)

        return dataclasses.replace(self.signatures[name], function=function)

    def run_together(self, batches):
        signature = self.gated("serving_default")

        async def run():
            calls = [self.scheduler.run(signature, {"inputs": np.float32(b)}) for b in batches]
            outcomes = asyncio.gather(*calls, return_exceptions=True)
            await asyncio.sleep(0)  # Lets every call join the queue.
            self.gate.set()
            return await outcomes

        return asyncio.run(run())

    def assert_as_if_alone(self, outcome, batch):
        alone = self.signatures["serving_default"]({"inputs": batch})
        self.assertSameElements(outcome, alone)
        for name in alone:
            self.assertAllEqual(outcome[name], alone[name])

    def test_waiting_calls_share_a_batch_and_each_gets_its_own_rows(self):
        batches = [points(rows) for rows in range(1, 9)]
        for batch, outcome in zip(batches, self.run_together(batches), strict=True):
            self.assert_as_if_alone(outcome, batch)
        self.assertLessEqual(len(self.calls), 2)

    def test_more_rows_than_one_batch_holds(self):
        batches = [points(rows) for rows in (1, 200, 100, 3, 256, 90, 2)]
        for batch, outcome in zip(batches, self.run_together(batches), strict=True):
            self.assert_as_if_alone(outcome, batch)
        self.assertEqual((sum(self.calls), max(self.calls)), (652, 256))

    def test_a_bad_call_neither_fails_nor_is_rescued_by_the_rest_of_its_batch(self):
        good = [[0, 0]]
        outcomes = self.run_together([good, good, [[0, np.nan]], [0], [0], [[0, 0, 0]], good])
        refused = [isinstance(outcome, InputError) for outcome in outcomes]
        self.assertEqual(refused, [False, False, True, True, True, True, False])

    def test_large_calls_take_turns_in_chunks(self):
        batches = [points(2500), points(300)]
        for batch, outcome in zip(batches, self.run_together(batches), strict=True):
            self.assert_as_if_alone(outcome, batch)
        self.assertEqual(self.calls, [1024, 300, 1024, 452])

    def test_an_error_in_a_later_chunk_says_where_the_chunk_begins(self):
        batch = points(1100)
        batch[1030] = np.nan
        self.assertRegex(str(self.run_together([batch])[0]), "from row 1024: .* row 6 ")

    def test_a_lone_call_runs_on_the_event_loop_while_such_calls_are_quick(self):
        threads = []

        def function(inputs):
            threads.append(threading.current_thread() is threading.main_thread())
            return self.signatures["serving_default"].function(inputs)

        signature = dataclasses.replace(self.signatures["serving_default"], function=function)
        for seconds, rows in [(60, 1), (60, 1), (60, 2), (0, 1), (0, 1)]:
            with mock.patch.object(batching, "_QUICK_SECONDS", seconds):
                outcome = asyncio.run(self.scheduler.run(signature, {"inputs": points(rows)}))
            self.assert_as_if_alone(outcome, points(rows))
        self.assertEqual(threads, [False, True, False, True, False])

    def test_calls_with_a_high_k_do_not_hold_up_small_ones(self):
        heavy, run = self.gated("with_k"), self.scheduler.run

        async def ask_behind_heavy_calls():
            inputs = {"inputs": points(20), "k": np.array(2000, np.int32)}
            waiting = asyncio.gather(*(run(heavy, inputs) for _ in range(8)))
            await asyncio.sleep(0)
            async with asyncio.timeout(30):
                await run(self.signatures["serving_default"], {"inputs": points(1)})
                await run(self.signatures["with_k"], inputs | {"k": np.array(3, np.int32)})
            self.gate.set()
            return await waiting

        self.assertShapeEqual(
            asyncio.run(ask_behind_heavy_calls())[0]["neighbor_indices"], np.empty((20, 2000))
        )

    def test_a_cancelled_call_stops_at_the_end_of_its_chunk(self):
        async def cancel():
            call = self.scheduler.run(self.gated("serving_default"), {"inputs": points(9000)})
            with self.assertRaises(TimeoutError):
                await asyncio.wait_for(call, 0.1)
            self.gate.set()
            await self.scheduler.run(self.signatures["serving_default"], {"inputs": points(300)})

        asyncio.run(cancel())
        self.assertLessEqual(len(self.calls), 1)
