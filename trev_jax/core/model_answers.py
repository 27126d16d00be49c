"""Finding the declared class in an answer as a language model writes it. See docs/checking.md.

An answer that is left without a class costs one label, and a wrong match makes a wrong label. So
only the forms that cannot mean anything else are matched.
"""

import re
from collections.abc import Iterable, Sequence

_DECORATION = re.compile(r"""^(?:[\s*_`"'“”‘’#(\[{<•]|- )+|[\s*_`"'“”‘’.!,;:)\]}>。]+$""")
_MARKUP = re.compile(r"```\w*\s|</?(?:answer|label|class|category|output|result)>")
_KEY = (
    "(?:answer|label|class|classification|category|sentiment|stance|output|result|prediction"
    "|rating|score|topic|verdict)"
)
# "Final answer:", or "The sentiment is".
_LEAD_IN = re.compile(
    rf"""(?:(?:the|my|final|predicted) )*{_KEY}["'*_]*\s*[:=]"""
    r"""|(?:the|my|this) (?:\w+ ){0,3}is\b:?"""
)
# An entry of a JSON object, or a last line that gives the answer after some reasoning.
_STATED = re.compile(
    rf"""^\{{.*?"{_KEY}"\s*:\s*("[^"]*"|[-\w.]+)"""
    r"""|\n\W*(?:final )?(?:answer|label)[*_]*:([^\n]+)$""",
    re.DOTALL,
)
_DENIAL = re.compile(r"\b(?:not|no|never|neither|least|cannot|\w+n['’]t)\b")
_REFUSAL = re.compile(
    r"\b(?:sorry|unable|refus\w+|i can(?:not|['’]t)|i (?:won['’]t|don['’]t know)|as an ai)\b"
)
_SENTENCE_END = re.compile(r"""[.!][*_"'”]*\s|\n| [-–—] """)


def match(answers: Iterable[str], classes: Sequence[str]) -> list[int]:
    """The position in `classes` of the class that each answer gives, or -1."""
    names: dict[str, int] = {}
    for position, name in enumerate(map(_bare, classes)):
        names[name] = -1 if name in names or not name else position
    mention = re.compile("|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in names))

    def position_of(answer: str) -> int:
        whole = _MARKUP.sub(" ", answer.casefold()).strip()
        if stated := _STATED.search(whole):
            return names.get(_bare(stated[1] or stated[2]), -1)
        first, rest = (*_SENTENCE_END.split(whole, maxsplit=1), "")[:2]
        for text, after in ((whole, ""), (first, rest)):
            found = names.get(text := _bare(text), -1)
            if found < 0 and (lead_in := _LEAD_IN.match(text)) and not _DENIAL.search(lead_in[0]):
                found, after = names.get(_bare(text[lead_in.end() :]), -1), f"{lead_in[0]} {after}"
            alone = all(names[name] == found for name in mention.findall(after))
            if found >= 0 and alone and not is_refusal(after):
                return found
        return -1

    return [position_of(answer) for answer in answers]


def is_refusal(answer: str) -> bool:
    return bool(_REFUSAL.search(answer.casefold()))


def _bare(text: str) -> str:
    return " ".join(_DECORATION.sub("", text.casefold()).split())
