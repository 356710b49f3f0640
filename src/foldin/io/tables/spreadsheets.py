"""The apostrophe that keeps text from running as a formula. Export adds it, reading drops it."""

import re

FORMULA = r"[=+\-@\t\r]"
NEGATIVE_NUMBER = r"-[0-9]+(\.[0-9]+)?"
WHOLE_FLOAT = r"(0|-?[1-9][0-9]{0,14})\.0"  # how a float column of ids is saved

# Text that starts like this gains one more apostrophe, so that reading can always drop one.
GUARDED = rf"'+({FORMULA}|{WHOLE_FLOAT}$)"


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and re.match(GUARDED, text) else text
