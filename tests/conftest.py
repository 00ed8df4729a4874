"""Settings for the whole test run."""

import os

import tensorflow as tf

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# A method of the base class that pytest would otherwise collect, and skip, once for each class.
tf.test.TestCase.test_session.__test__ = False
