"""Runs regions in scikit-learn and in a library that links the system's libgomp; reports on their threads."""

import ctypes
import sys
from importlib import import_module
from pathlib import Path

# By name, so that the linters need not have them.
numpy = import_module("numpy")
threadpoolctl = import_module("threadpoolctl")
ensemble = import_module("sklearn.ensemble")
helpers = import_module("sklearn.utils._openmp_helpers")


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    points = numpy.random.default_rng(1).random((2000, 8))
    model = ensemble.HistGradientBoostingRegressor(max_iter=2).fit(points, points[:, 0])
    model.predict(points)
    library.team_size()
    print("workers", len(list(Path("/proc/self/task").iterdir())) - 1)

    for pool in threadpoolctl.threadpool_info():
        if pool["user_api"] == "openmp" and "scikit_learn.libs" not in pool["filepath"]:
            print("seen", pool["filepath"], "with", pool["num_threads"], "threads")
    with threadpoolctl.threadpool_limits(2, user_api="openmp"):
        print(f"limited to {library.team_size()}, in scikit-learn {helpers._openmp_effective_n_threads()}")
    print("restored to", library.team_size())


main()
