"""Prints the predictions of scikit-learn's OpenMP estimators on seeded data."""

from importlib import import_module

# By name, so that the linters need not have them.
datasets = import_module("sklearn.datasets")
cluster = import_module("sklearn.cluster")
ensemble = import_module("sklearn.ensemble")
neighbors = import_module("sklearn.neighbors")

points, labels = datasets.make_blobs(3000, n_features=20, centers=5, cluster_std=9, random_state=1)
for model in (
    cluster.KMeans(5, n_init=1, max_iter=10, random_state=1),
    ensemble.HistGradientBoostingClassifier(max_iter=2, max_leaf_nodes=8, random_state=1),
    neighbors.KNeighborsClassifier(algorithm="brute"),
):
    print(model.fit(points, labels).predict(points).tolist())
