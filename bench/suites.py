"""The benchmark problems, and which of them each suite uses."""

# The least known costs. Those of the BAL problems are what Ceres converges to.
BUNDLE_COSTS = {
    "problem-21-11315": 3.037864e4,
    "problem-49-7776": 1.334444e4,
    "street-1723": 1.035569e5,
    "landmark-356": 1.873153e5,
    "landmark-1778": 8.634302e5,
    "street-13682": 3.075444e6,
}

# Those of the generated graphs are what `vesta optimize --backend suitesparse` converges to.
GRAPH_COSTS = {
    "M3500": 6.895647547e1,
    "city10000": 2.559925818e2,
    "sphere2500": 3.635748336e2,
    "poses-27k": 9.303066513e4,
    "poses-250k": 6.730842013e5,
}

KNOWN_COSTS = BUNDLE_COSTS | GRAPH_COSTS

# `auto` chooses among the direct methods. The iterative ones take inexact steps, for comparison.
DIRECT_METHODS = ["dense-cholesky", "sparse-cholesky", "dense-schur", "sparse-schur"]
METHODS = [*DIRECT_METHODS, "iterative-schur", "cgnr"]

# Ends the name of a problem that stands for its camera system.
REDUCED = "-reduced"

TALL_SIZES = ["1000000x32", "1000000x256", "100000x1000"]

# The programs' --condition, by problem. The hard ones make mixed precision fall back.
HARD = "-hard"
CONDITIONS = {
    "16002": 1e3,
    "32768": 1e3,
    "solid-40": None,
    "16002" + HARD: 1e7,
    "solid-40" + HARD: 1e8,
}

SUITES = {
    "bundle": list(BUNDLE_COSTS),
    "graph": list(GRAPH_COSTS),
    "methods": list(KNOWN_COSTS),
    "views": ["landmark-356", "landmark-1778", "laplace3d-100"],
    "dense": ["441", "3204", "8192", "16002", "32768"],
    "precision": list(CONDITIONS),
    "block": [
        "intel",
        "M3500",
        "parking-garage",
        "city10000",
        "sphere2500",
        "torus3D",
        "poses-27k",
        "poses-250k",
        "problem-49-7776",
        "street-1723",
        "street-1723" + REDUCED,
    ],
    "dense-qr": [
        *(size + kind for size in TALL_SIZES for kind in ("", "-hard")),
        "20000x5000",
    ],
    "sparse-qr": ["city10000", "sphere2500", "torus3D", "problem-49-7776", "poses-27k"],
    "covariance": ["city10000", "sphere2500", "poses-27k", "problem-49-7776", "landmark-356"],
    "mesh": ["bcsstk18", "laplace2d-1000", "laplace3d-50", "solid-40", "laplace3d-100"],
    # For each format, a public file, a large one, and one of about ten times that size.
    "read": [
        *("problem-49-7776", "street-1723", "landmark-1778"),
        *("city10000", "poses-27k", "poses-250k"),
        *("bcsstk18", "laplace3d-50", "laplace3d-100"),
    ],
}

# Public files, relative to the data folder. make_problem.py writes every other problem.
PUBLIC_FILES = {
    "problem-21-11315": "bal/problem-21-11315-pre.txt",
    "problem-49-7776": "bal/problem-49-7776-pre.txt",
    "intel": "g2o/intel.g2o",
    "M3500": "g2o/M3500.g2o",
    "parking-garage": "g2o/parking-garage.g2o",
    "city10000": "g2o/city10000.g2o",
    "sphere2500": "g2o/sphere2500.g2o",
    "torus3D": "g2o/torus3D.g2o",
    "bcsstk18": "spd/bcsstk18.mtx",
}

# On these a solver on the CPU takes many seconds.
LARGE = {
    "landmark-356",
    "landmark-1778",
    "street-1723",
    "street-13682",
    "poses-27k",
    "poses-250k",
    "laplace2d-1000",
    "laplace3d-50",
    "solid-40",
    "laplace3d-100",
}
