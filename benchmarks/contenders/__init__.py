"""What each library is asked to do. Peers run in environments of their own.

A job in `ours` or `peers` takes a `Split`, a thread count and settings, and yields `Result`s.
The classes in `sequential` are judged by `foldin.evaluation`, as any user's would be.
"""
