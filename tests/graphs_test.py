import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.grappler import tf_optimizer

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

    def library_ops_in_a_session(self, wrap):
        with tf.Graph().as_default() as graph:
            folded = wrap(lambda x: x * tf.sin(tf.constant(1.0)))
            graph.add_to_collection("train_op", folded(tf.compat.v1.placeholder(tf.float32)))
            exported = tf.compat.v1.train.export_meta_graph()
        config = tf.compat.v1.ConfigProto()
        config.graph_options.rewrite_options.min_graph_nodes = -1
        functions = tf_optimizer.OptimizeGraph(config, exported).library.function
        return {node.op for function in functions for node in function.node_def}

    def test_a_session_does_not_optimise_it_before_it_is_reached(self):
        only_a_call = tf.function(experimental_attributes={"_noinline": True})
        self.assertNotIn("Sin", self.library_ops_in_a_session(only_a_call))
        self.assertIn("Sin", self.library_ops_in_a_session(not_inlined))
