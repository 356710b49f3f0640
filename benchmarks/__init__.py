"""`python -m benchmarks` measures foldin beside its peers, and writes docs/performance.md."""
