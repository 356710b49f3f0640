"""The apostrophe that keeps text from running as a formula. Export adds it, reading drops it."""

import re

FORMULA = r"[=+\-@\t\r]"
NEGATIVE_NUMBER = r"-[0-9]+(\.[0-9]+)?"
WHOLE_FLOAT = r"(0|-?[1-9][0-9]{0,14})\.0"  # how a float column of ids is saved

# Text that starts like this gains one more apostrophe, so that reading can always drop one.
GUARDED = rf"'+({FORMULA}|{WHOLE_FLOAT}$)"
# A spreadsheet that expects another separator starts a cell after these, in quotes or not.
BREAK, AFTER_BREAK = r"([;\t\r\n])", r"""('*"*[=+\-@])"""


def unguarded(text: str) -> str:
    if text.startswith('="') and (constant := re.fullmatch('="([^"]*)"', text)):
        return constant[1]  # how other programs keep a code's leading zeros
    if "'" not in text:
        return text
    text = re.sub(f"{BREAK}'{AFTER_BREAK}", r"\1\2", text)
    return text[1:] if re.match(GUARDED, text) else text
