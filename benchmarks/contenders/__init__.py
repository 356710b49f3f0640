"""What each library is asked to do, in a process of its own.

A job in `ours` or `peers` takes a `Split`, a thread count and settings, and yields `Result`s.
The classes in `sequential` answer the calls of `foldin.evaluation`, which judges them.

The peers have no builds for foldin's Python. So this package keeps to the syntax of Python 3.13,
and only `ours` may import foldin or the rest of `benchmarks`.
"""
