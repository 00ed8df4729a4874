import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from unittest import mock

import numpy as np

from tests import reference
from tests.commands.running import COMMAND, CommandTest

SEARCH = """
import json, os, sys
import numpy as np
from tfknn.search import Index
from tfknn.search.sharded import ShardedIndex, Workers
workers, arrays = Workers(120), np.load("search.npz")
shard = np.split(arrays["examples"], [3, 2400])[workers.number]
found = ShardedIndex(Index(shard, "l2"), workers).search(arrays["queries"], 9)
print(json.dumps([part.numpy().tolist() for part in found]), flush=True)
os._exit(0)
"""

JOIN_THEN_WAIT = """
import time
import sys
from tfknn.commands import arguments, building
building.build(arguments.Arguments(sys.argv[1:]), scoring=True)
print("built", flush=True)
time.sleep(600)
"""


def free_ports(count):
    """Ports below those that the system hands out, so that none is taken before a worker starts."""
    ports = []
    for port in np.random.default_rng().permutation(range(20_000, 32_000)).tolist():
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            return ports


class DistributedTest(CommandTest):
    def setUp(self):
        super().setUp()
        random = np.random.default_rng(7)
        self.examples, self.queries = (random.integers(0, 4, (n, 5), np.uint8) for n in (2501, 200))
        labels = {"y_train": random.integers(0, 4, 2501), "y_test": random.integers(0, 4, 200)}
        np.savez("ties.npz", x_train=self.examples, x_test=self.queries, **labels)

    def start(self, *commands, ports=None):
        """One worker for each command; None stands for a worker that never starts."""
        cluster = {"worker": [f"127.0.0.1:{port}" for port in ports or free_ports(len(commands))]}
        workers = []
        for number, command in enumerate(commands):
            if command:
                config = json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": number}}
                )
                pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
                workers.append(
                    subprocess.Popen(command, env=os.environ | {"TF_CONFIG": config}, **pipes)
                )
                self.addCleanup(workers[-1].kill)
        return workers

    def outputs(self, *commands):
        workers = self.start(*commands)
        results = [worker.communicate(timeout=200) for worker in workers]
        self.assertEqual([worker.returncode for worker in workers], [0] * len(workers), results)
        return [out for out, _ in results]

    def assert_ends_with_error(self, worker, message):
        out, err = worker.communicate(timeout=60)
        self.assertEqual((worker.returncode, out), (1, ""))
        self.assertRegex(err, rf"\Aerror: .*{message}.*\n\Z")

    def test_two_workers_give_the_single_process_result(self):
        random = np.random.default_rng(0)
        cells = [[0.5, 1.5, ""], [100.5, 300.5, 900.5], ["red", "green", "blue"], ["a", "b", "c"]]
        rows = zip(*(random.choice(values, 301) for values in cells), strict=True)
        self.write_csv("mixed.csv", [["small", "large", "colour", "label"], *rows])
        for *arguments, key in [
            ("evaluate", "--dataset=ties.npz", "--ties=nearest", "--standardize", "error_ids"),
            ("sweep", "--dataset=mixed.csv", "--label_column=label", "by_weights"),
        ]:
            chief, other = self.outputs(*[[*COMMAND, *arguments, "--json"]] * 2)
            self.assertEqual(json.loads(chief)[key], self.json(*arguments)[key])
            self.assertEqual(other, "")

    def test_three_uneven_shards_one_smaller_than_k(self):
        np.savez("search.npz", examples=self.examples, queries=self.queries)
        distances, indices = reference.search(self.examples, self.queries, 9, "l2")
        for output in self.outputs(*[[sys.executable, "-c", SEARCH]] * 3):
            self.assertAllClose(json.loads(output)[0], distances, 1e-12)
            self.assertAllEqual(json.loads(output)[1], indices)

    def test_a_worker_that_never_starts_ends_the_other(self):
        command = [*COMMAND, "--dataset=ties.npz", "--worker_timeout=3"]
        for worker in [*self.start(command, None), *self.start(None, command)]:
            self.assert_ends_with_error(worker, "did not answer within 3 s")

    def test_a_port_that_is_taken_is_named_as_the_cause(self):
        ports = free_ports(2)
        with socket.create_server(("127.0.0.1", ports[0])):
            [worker] = self.start([*COMMAND, "--dataset=ties.npz"], None, ports=ports)
            self.assert_ends_with_error(worker, "cannot listen on its port in TF_CONFIG")

    def test_a_killed_worker_ends_the_other(self):
        arguments = ["--dataset=ties.npz", "--worker_timeout=40"]
        commands = [[*COMMAND, *arguments], [sys.executable, "-c", JOIN_THEN_WAIT, *arguments]]
        for doomed in (1, 0):
            workers = self.start(*(commands if doomed else commands[::-1]))
            self.assertEqual(workers[doomed].stdout.readline(), "built\n")
            time.sleep(1)
            workers[doomed].kill()
            self.assert_ends_with_error(workers[1 - doomed], "a worker in TF_CONFIG")

    def test_workers_with_different_settings_refuse(self):
        for worker in self.start(*([*COMMAND, "--dataset=ties.npz", f"--k={k}"] for k in (3, 4))):
            self.assert_ends_with_error(worker, "different labels or settings")

    def test_what_cannot_be_shared_is_refused_by_name(self):
        with mock.patch.dict(os.environ, TF_CONFIG="{not json"):
            self.assert_refused(["--report=r.html"], "--report needs the whole training set")
            self.assert_refused(["--model_dir=m"], "leave out --model_dir")
            self.assert_refused([], "TF_CONFIG must be JSON")
