"""Running part of a test in a forked child."""

import faulthandler
import os
import sys
import traceback
import warnings

_HANG_SECONDS = 300


def start_child(work):
    """Returns the process id. The child exits with 0 only if `work` returns."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # forking beside threads is what is being tested
        child = os.fork()
    if child:
        return child
    try:
        faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True, file=sys.__stderr__)
        work()
        os._exit(0)
    finally:
        traceback.print_exc(file=sys.__stderr__)
        os._exit(1)


def exit_code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def in_forked_child(work):
    assert exit_code(start_child(work)) == 0
