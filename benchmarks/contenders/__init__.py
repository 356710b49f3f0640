"""What each library is asked to do. Every job runs in a process of its own.

A job takes a `Split` and a thread count, and yields `Result`s. Peers run in their own
environment, so only `ours` may import foldin.
"""
