"""Answers the calls of `benchmarks.processes.process` until its input ends."""

import os
import pickle
import sys

answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # what a library prints must not get in among the answers
while sys.stdin.buffer.peek(1):
    function, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(function(*arguments), answers)
    answers.flush()
