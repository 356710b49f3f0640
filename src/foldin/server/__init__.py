"""The HTTP service and its page. Needs the "serve" extra.

`workers` starts a `service` in each process. A request passes `connections` (how long it may take
to arrive), `gate` (who may ask), `routing` (what was asked) and one of `routes`. Short reads are
answered on the event loop, and others in `long_reads`. Writes wait their turn in `commits`.
"""
