"""The default model on Apache Spark.

Events are partitioned by user (`intake`, `partitions`). The driver holds only the items' side of
the model (`fitted`), and a user's belief is solved from her ratings wherever it is needed
(`users`). `start` and `sweeps` fit that side, a pass over the partitions at a time (`cluster`).
For lists, each partition becomes an ordinary engine (`local`) around one shared `ranking`.
"""

from foldin.errors import require

for _module in ("pyspark", "pyarrow", "pandas"):
    require(_module, "spark")

from foldin.spark.recommender import SparkRecommender, fit, load  # noqa: E402

__all__ = ["SparkRecommender", "fit", "load"]
