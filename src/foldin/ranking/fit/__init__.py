"""Fitting the ranking: on what came next where the log has an order, else on held-out pairs."""

from foldin.ranking.fit.assembly import fit_tables, migrated_tables, shard_tables

__all__ = ["fit_tables", "migrated_tables", "shard_tables"]
