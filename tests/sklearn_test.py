import itertools
import pickle

import numpy as np
import tensorflow as tf
from sklearn import datasets, model_selection, neighbors, pipeline, preprocessing
from sklearn.utils.estimator_checks import check_estimator

from tfknn.sklearn import KNeighborsClassifier, KNeighborsRegressor


class SklearnTest(tf.test.TestCase):
    def test_estimator_checks(self):
        for estimator in (KNeighborsClassifier(), KNeighborsRegressor()):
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
