"""What there is to say about a row or a cage."""

from collections.abc import Mapping
from typing import Any, Self

import attrs


@attrs.frozen
class Finding:
    """Programs read ``code``, a short fixed string, and ``fields``. People read ``sentence``."""

    code: str
    sentence: str
    fields: Mapping[str, Any] = attrs.field(factory=dict, hash=False)

    @classmethod
    def of(cls, code: str, template: str, /, **fields: Any) -> Self:
        """Make the sentence from the fields, which are numbers, strings or lists of them."""
        return cls(code, template.format(**fields), fields)

    def __str__(self) -> str:
        return self.sentence
