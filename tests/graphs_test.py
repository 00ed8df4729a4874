import tensorflow as tf
from tensorflow.python.eager import context

from tfknn._internal.graphs import not_inlined


class GraphsTest(tf.test.TestCase):
    def optimised_ops(self, wrap):
        outer = tf.function(lambda x: wrap(lambda y: tf.sin(y))(x) + 1, autograph=False)
        with context.collect_graphs(optimized=True) as graphs:
            outer(tf.constant(0.0))
        return {node.op for node in graphs[-1].node}

    def test_a_function_that_is_not_inlined_stays_a_call(self):
        self.assertIn("Sin", self.optimised_ops(tf.function))
        self.assertNotIn("Sin", self.optimised_ops(not_inlined))
