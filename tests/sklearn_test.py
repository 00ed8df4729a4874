import itertools
import pickle
from unittest import mock

import numpy as np
import tensorflow as tf
from scipy import sparse
from sklearn import cluster, datasets, manifold, model_selection, neighbors, pipeline, preprocessing
from sklearn.utils.estimator_checks import check_estimator

import tfknn
from tfknn.sklearn import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
)


class SklearnTest(tf.test.TestCase):
    def test_estimator_checks(self):
        for estimator in (
            KNeighborsClassifier(),
            KNeighborsRegressor(),
            KNeighborsTransformer(),
            NearestNeighbors(),
        ):
            check_estimator(estimator, on_skip=None)

    def test_predictions_equal_scikit_learns_where_no_distances_tie(self):
        metrics = [{}, {"p": 1}, {"metric": "cosine"}]
        for name in ("iris", "wine", "digits", "diabetes"):
            examples, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
            train, test, labels, _ = model_selection.train_test_split(
                examples, labels, random_state=0
            )
            ours = KNeighborsRegressor if name == "diabetes" else KNeighborsClassifier
            for metric, weights in itertools.product(metrics, ("uniform", "distance")):
                theirs = getattr(neighbors, ours.__name__)(weights=weights, **metric).fit(
                    train, labels
                )
                distances = theirs.kneighbors(test, 6)[0]
                clear = test[distances[:, 5] - distances[:, 4] > 1e-9]
                self.assertGreater(len(clear), len(test) / 3)
                found = ours(weights=weights, **metric).fit(train, labels).predict(clear)
                self.assertAllClose(found, theirs.predict(clear))

    def test_grid_search_over_a_pipeline(self):
        examples, labels = datasets.load_wine(return_X_y=True)
        scores = []
        for estimator in (KNeighborsClassifier(), neighbors.KNeighborsClassifier()):
            steps = pipeline.Pipeline(
                [("scale", preprocessing.StandardScaler()), ("knn", estimator)]
            )
            search = model_selection.GridSearchCV(
                steps, {"knn__n_neighbors": [1, 7], "knn__p": [1, 2]}
            )
            scores.append(search.fit(examples, labels).cv_results_["mean_test_score"])
        self.assertAllClose(*scores)

    def test_pickles_as_arrays(self):
        saved = pickle.dumps(KNeighborsClassifier(1).fit([[0.5], [3.0]], ["a", "b"]))
        self.assertNotIn(b"tensorflow", saved)
        self.assertEqual(pickle.loads(saved).predict([[2.5]]).tolist(), ["b"])

    def test_kneighbors_without_queries_leaves_each_row_out(self):
        examples = np.random.default_rng(5).normal(size=(20, 3))
        ours, theirs = (
            kind(3).fit(examples, range(20)).kneighbors()
            for kind in (KNeighborsRegressor, neighbors.KNeighborsRegressor)
        )
        self.assertAllClose(ours, theirs)


class DropInTest(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        random = np.random.default_rng(9)
        self.examples, self.queries = (random.normal(size=(n, 20)) for n in (80, 15))
        self.labels = random.integers(0, 3, 80)

    def both(self, kind, examples=None, **options):
        examples = self.examples if examples is None else examples
        kinds = (kind, getattr(neighbors, kind.__name__))
        return [each(**options).fit(examples, self.labels) for each in kinds]

    def test_every_prediction_comes_from_our_search(self):
        # This fails if scikit-learn changes the private details that the adapters rely on.
        for kind, algorithm in itertools.product(
            [KNeighborsClassifier, KNeighborsRegressor], ["brute", "kd_tree"]
        ):
            ours = kind(algorithm=algorithm, metric="manhattan").fit(self.examples, self.labels)
            self.assertIsNone(ours._tree)
            with mock.patch.object(tfknn.Index, "search", side_effect=LookupError):
                self.assertRaises(LookupError, ours.predict, self.queries)

    def test_arguments_and_metrics(self):
        for options in [
            {"algorithm": "ball_tree", "leaf_size": 5, "n_jobs": -1, "weights": None},
            {"weights": lambda distances: np.exp(-distances), "p": 3},
            {"p": np.inf},
            {"metric": "cosine", "weights": "distance"},
            {"metric_params": {"p": 1}, "p": None, "algorithm": "kd_tree"},
        ]:
            ours, theirs = self.both(KNeighborsClassifier, **options)
            self.assertEqual(ours.effective_metric_, theirs.effective_metric_)
            for queries in (self.queries, None):
                self.assertAllClose(ours.predict_proba(queries), theirs.predict_proba(queries))
        ours, theirs = self.both(NearestNeighbors, self.examples > 0, metric="hamming")
        self.assertAllClose(ours.kneighbors()[0], theirs.kneighbors()[0])

    def test_squared_distances_are_whole_and_reach_the_radius(self):
        ours = NearestNeighbors(metric="sqeuclidean", radius=2).fit([[0, 0], [1, 1], [1, 2]])
        self.assertAllEqual(ours.kneighbors([[0, 0]], 3)[0], [[0, 2, 5]])
        self.assertAllEqual(ours.radius_neighbors([[0, 0]])[1][0], [0, 1])

    def test_sparse_input(self):
        examples, queries = (sparse.csr_array(a * (a > 0.5)) for a in (self.examples, self.queries))
        ours, theirs = self.both(KNeighborsRegressor, examples)
        self.assertAllClose(ours.predict(queries), theirs.predict(queries))
        with self.assertRaisesRegex(tfknn.InputError, "dense copy.*GB"):
            NearestNeighbors().fit(sparse.eye_array(10**6, format="csr"))

    def test_radius_neighbors_and_graphs(self):
        ours, theirs = self.both(NearestNeighbors, radius=5)
        for queries, sort in itertools.product((self.queries, None), (False, True)):
            found, expected = (
                each.radius_neighbors(queries, sort_results=sort) for each in (ours, theirs)
            )
            for a, b in zip(itertools.chain(*found), itertools.chain(*expected), strict=True):
                self.assertAllClose(a, b)
        for graph in ("kneighbors_graph", "radius_neighbors_graph"):
            self.assertAllClose(
                *(getattr(e, graph)(mode="distance").toarray() for e in (ours, theirs))
            )

    def test_other_estimators_run_on_our_graph(self):
        given = {"metric": "precomputed"}
        for last, method in [
            (manifold.Isomap(n_neighbors=10, **given), "fit_transform"),
            (
                manifold.TSNE(perplexity=5, init="random", random_state=0, max_iter=250, **given),
                "fit_transform",
            ),
            (cluster.DBSCAN(4.5, min_samples=3, **given), "fit_predict"),
            (neighbors.LocalOutlierFactor(10, **given), "fit_predict"),
        ]:
            results = [
                getattr(pipeline.make_pipeline(kind(n_neighbors=20), last), method)(self.examples)
                for kind in (KNeighborsTransformer, neighbors.KNeighborsTransformer)
            ]
            self.assertAllClose(*map(np.abs, results), atol=1e-4)

    def test_what_we_lack_is_refused_by_name(self):
        for options, message in [
            ({"metric": "canberra"}, "lacks the metric 'canberra'"),
            ({"metric": lambda a, b: 0}, "lacks the metric <function"),
            ({"metric_params": {"w": np.ones(20)}}, r"metric_params\['w'\]"),
            ({"n_neighbors": 0}, "n_neighbors"),
        ]:
            with self.assertRaisesRegex(ValueError, message):
                KNeighborsClassifier(**options).fit(self.examples, self.labels)
        with self.assertRaisesRegex(ValueError, "n_neighbors > 0"):
            NearestNeighbors().fit(self.examples).kneighbors(self.queries, n_neighbors=0)
