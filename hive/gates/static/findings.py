"""What reading the code turns up."""

import re
from typing import NamedTuple

_SPECIMEN = re.compile(r"(?i)(^|/)(tests?|__tests__|testdata|_*fixtures?_*|templates?)/|\{\{")


class Finding(NamedTuple):
    """Only a certain one fails a gate. Any other is a doubt, which the Reviewer and the verifier judge."""

    text: str
    is_certain: bool = False


def is_specimen(path: str) -> bool:
    """Test data and templates may be broken or unfinished on purpose."""
    return bool(_SPECIMEN.search(path))
