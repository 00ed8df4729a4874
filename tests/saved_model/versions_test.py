import concurrent.futures
import functools
import os
import signal
import subprocess
import sys
import threading
from unittest import mock

import tensorflow as tf

from tfknn import InputError
from tfknn.saved_model import versions

# The file size limit makes writes fail as a full disk does, or kills the writer in mid-write.
OUT_OF_ROOM = """
import resource, signal, sys
import tensorflow as tf
from tfknn.saved_model import versions
module = tf.Module()
module.data = tf.Variable(tf.ones([10**6]))
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))
versions.save_next_version(lambda path: tf.saved_model.save(module, str(path)), sys.argv[1])
"""


class ExportTest(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = self.create_tempdir().full_path

    def save(self, folder=None):
        write = functools.partial(tf.saved_model.save, tf.Module())
        return versions.save_next_version(write, folder or self.folder)

    def run_out_of_room(self, handler):
        command = [sys.executable, "-c", OUT_OF_ROOM, self.folder, handler]
        return subprocess.run(command, capture_output=True, text=True)

    def test_versions_count_on_from_the_highest(self):
        for name in ("9", "notes"):
            os.mkdir(os.path.join(self.folder, name))
        self.assertEqual([self.save().name for _ in range(2)], ["10", "11"])

    def test_two_exports_that_want_one_number_get_two(self):
        together, listed, original = threading.Barrier(2), threading.local(), versions.versions

        def versions_in_step(folder):
            found = original(folder)
            if not hasattr(listed, "once"):
                listed.once = together.wait(60)
            return found

        pool = self.enterContext(concurrent.futures.ThreadPoolExecutor())
        with mock.patch.object(versions, "versions", versions_in_step):
            names = [path.name for path in pool.map(self.save, [None, None])]
        self.assertCountEqual(names, ["1", "2"])

    def test_a_full_disk_leaves_nothing(self):
        self.save()
        self.assertIn("InputError: cannot export", self.run_out_of_room("SIG_IGN").stderr)
        self.assertEqual(os.listdir(self.folder), ["1"])

    def test_a_kill_leaves_no_half_version(self):
        first = self.save()
        self.assertEqual(self.run_out_of_room("SIG_DFL").returncode, -signal.SIGXFSZ)
        self.assertEqual([n for n in os.listdir(self.folder) if not n.startswith(".")], ["1"])
        tf.saved_model.load(str(first))
        self.assertEqual(self.save().name, "2")

    def test_a_version_is_no_place_for_versions(self):
        with self.assertRaisesRegex(InputError, "one version of a model"):
            self.save(self.save())
