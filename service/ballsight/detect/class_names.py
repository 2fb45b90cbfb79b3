"""Which classes of another tool's model or data set are the ball."""

import re
from collections.abc import Mapping

NAMED_AFTER_IT = r"ball[\W_]*(boy|girl|kid|person|machine|basket|cart|mark|shadow)"  # these are not the ball


def ball_classes(names: Mapping[int, str]) -> list[int]:
    """The only class; or those whose last word is "ball"; or else the only one with a word that starts with "ball"."""
    if len(names) == 1:
        return list(names)
    by_last_word = [number for number, name in names.items() if re.search(r"(\b|_|tennis)balls?$", name, re.I)]
    anywhere = [number for number, name in names.items() if re.search(r"(\b|_|tennis)ball", name, re.I)]
    anywhere = [number for number in anywhere if not re.search(NAMED_AFTER_IT, names[number], re.I)]
    return by_last_word or (anywhere if len(anywhere) == 1 else [])
