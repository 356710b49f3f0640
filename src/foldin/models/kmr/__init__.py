"""Kernel mapping recommenders (Ghazanfar, Szedmak and Prügel-Bennett).

The code speaks of the item basis: a kernel between items, and a mapping for each user. The user
basis is the same code, given the transposed matrix.
"""

from foldin.models.kmr.margin import KMR
from foldin.models.kmr.perceptron import PerceptronKMR

__all__ = ["KMR", "PerceptronKMR"]
