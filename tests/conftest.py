"""Settings for the whole test run."""

import os

import tensorflow as tf
from absl import flags

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"  # For the processes that tests start.
flags.FLAGS.mark_as_parsed()  # `create_tempdir` reads a flag.
# A method of the base class that pytest would otherwise collect, and skip, once for each class.
tf.test.TestCase.test_session.__test__ = False
