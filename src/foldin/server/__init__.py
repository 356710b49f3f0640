"""The HTTP service and its page. Needs the "serve" extra.

`workers` starts a `service` in each process. A request passes `connections` (how long it may take
to arrive), `gate` (who may ask), `routing` (what was asked) and one of `routes`. These hand their
work to `reads` or, for a write, to `commits`.
"""
