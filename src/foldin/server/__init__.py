"""The HTTP service and its page. Needs the "serve" extra.

A request passes `gate` (who may ask), `routing` (what was asked) and one of `routes`. Reads are
answered on the event loop; writes wait their turn in `commits`.
"""
