"""The figures that the two papers print, and the settings of their experiments."""

from typing import NamedTuple

MOVIELENS, FILMTRUST = "ml-100k", "filmtrust"
TITLES = {MOVIELENS: "MovieLens 100K", FILMTRUST: "FilmTrust"}
BASES = ("item", "user")

FULL_ITERATIONS = {MOVIELENS: 400, FILMTRUST: 300}
UPDATE_ITERATIONS = 5
TABLE_SAMPLE = 10_000
SAMPLES = {
    MOVIELENS: (1_000, 2_000, 5_000, 10_000, 25_000, 50_000, 100_000),
    FILMTRUST: (1_000, 2_000, 5_000, 10_000, 15_000, 20_000, 25_730),
}


class Growth(NamedTuple):
    """One of Figures 1 to 4: a base model of the first users or items, then the rest added."""

    figure: int
    table: str
    dataset: str
    new: str
    base_sizes: range
    table_size: int


GROWTHS = (
    Growth(1, "II", MOVIELENS, "users", range(100, 943, 100), 500),
    Growth(2, "II", FILMTRUST, "users", range(200, 1412, 200), 500),
    Growth(3, "III", MOVIELENS, "items", range(200, 1682, 200), 1000),
    Growth(4, "III", FILMTRUST, "items", range(50, 314, 50), 200),
)

TABLE_I = {  # MovieLens, FilmTrust
    "Users": ("943", "1,016"),
    "Films": ("1,682", "314"),
    "Ratings": ("100,000", "25,730"),
    "Scale": ("1–5", "1–10"),
    "Sparsity": ("0.934", "0.988"),
    "Most ratings by one user": ("737", "244"),
    "Most ratings of one film": ("583", "880"),
    "Mean rating": ("3.529", "7.607"),
}

METRICS = ("mae", "sensitivity", "f1")
RESULTS = {  # by table, data set, basis and method
    ("II", MOVIELENS, "item", "incremental"): (0.712, 0.715, 0.533),
    ("II", MOVIELENS, "item", "full"): (0.713, 0.715, 0.531),
    ("II", MOVIELENS, "user", "incremental"): (0.735, 0.725, 0.529),
    ("II", MOVIELENS, "user", "full"): (0.737, 0.718, 0.524),
    ("II", FILMTRUST, "item", "incremental"): (1.379, 0.627, 0.558),
    ("II", FILMTRUST, "item", "full"): (1.380, 0.629, 0.564),
    ("II", FILMTRUST, "user", "incremental"): (1.387, 0.666, 0.595),
    ("II", FILMTRUST, "user", "full"): (1.384, 0.652, 0.587),
    ("III", MOVIELENS, "item", "incremental"): (0.721, 0.683, 0.498),
    ("III", MOVIELENS, "item", "full"): (0.720, 0.687, 0.504),
    ("III", MOVIELENS, "user", "incremental"): (0.745, 0.702, 0.506),
    ("III", MOVIELENS, "user", "full"): (0.742, 0.705, 0.507),
    ("III", FILMTRUST, "item", "incremental"): (1.417, 0.562, 0.514),
    ("III", FILMTRUST, "item", "full"): (1.381, 0.628, 0.564),
    ("III", FILMTRUST, "user", "incremental"): (1.397, 0.592, 0.550),
    ("III", FILMTRUST, "user", "full"): (1.382, 0.651, 0.588),
    ("IV", MOVIELENS, "item", "full"): (0.826, 0.607, 0.471),
    ("IV", MOVIELENS, "item", "perceptron"): (0.825, 0.599, 0.499),
    ("IV", MOVIELENS, "user", "full"): (0.831, 0.626, 0.472),
    ("IV", MOVIELENS, "user", "perceptron"): (0.834, 0.615, 0.467),
    ("IV", FILMTRUST, "item", "full"): (1.468, 0.549, 0.512),
    ("IV", FILMTRUST, "item", "perceptron"): (1.466, 0.547, 0.510),
    ("IV", FILMTRUST, "user", "full"): (1.485, 0.613, 0.556),
    ("IV", FILMTRUST, "user", "perceptron"): (1.478, 0.596, 0.548),
}

SVD_RANK = 14
SVD_BASIS = 600
SVD_QUALITY_LOSS = 0.0122
SVD_THROUGHPUT_GAIN = 0.8163
