"""What people call the columns of their tables."""

import re
from collections.abc import Sequence

_NODE = "(node|state|vertex|id|nodeid|stateid|label|name)?"
_TAILS = "from|source|src|origin|tail|start|current|previous|prev|parent|sender|row|u|i|1|von|quelle|origine"
_HEADS = "to|target|tgt|dst|dest|destination|head|end|next|child|receiver|col|column|v|j|2|nach|ziel|cible"
TAIL = re.compile(f"{_NODE}({_TAILS}){_NODE}")
HEAD = re.compile(f"{_NODE}({_HEADS}){_NODE}")
STATE = re.compile("states?|status|trajectory|dtraj|sequence")
TOTAL = re.compile("(row|col|column|grand)?(totals?|sums?|all)|summe|gesamt(summe|ergebnis)?|somme|totalgénéral")
EDGE_KIND = re.compile("type")  # Gephi's column of "Directed" and "Undirected".
EDGE_KEY = re.compile("key")  # NetworkX's number for each of several parallel edges.
TIME = re.compile("(date|time|timestamp|datetime|period|day|week|month|year|step|t|index|id|unnamed0)")
_PLAINLY_WEIGHT = re.compile("weight|probability|rate|count")  # "p" and "value" could be states.
# Names for the third column, in order of preference, and the type that each speaks for.
WEIGHTS = {
    re.compile("weights?|w|gewicht|poids"): None,
    re.compile("(transition)?(probability|prob|p)"): "matrix",
    re.compile("(transition)?rates?"): "rates",
    re.compile("counts?|n|freq|frequency|anzahl|effectif"): "counts",
    re.compile("values?"): None,
}


def is_named(heading: str, pattern: re.Pattern[str]) -> bool:
    plain = heading.lower() if heading.isalnum() else re.sub(r"[\W_]", "", heading[:40].lower())
    return not plain.isdigit() and pattern.fullmatch(plain) is not None


def find(header: Sequence[str] | None, pattern: re.Pattern[str]) -> int | None:
    return next((at for at, heading in enumerate((header or ())[:60]) if is_named(heading, pattern)), None)


def ends(header: Sequence[str] | None) -> tuple[int, int] | None:
    """The columns that edges leave from and lead to."""
    tail, head = find(header, TAIL), find(header, HEAD)
    return None if tail is None or head is None else (tail, head)


def names_edges(header: Sequence[str] | None) -> bool:
    """Whether it names both ends, or the last of three columns as a weight."""
    named = [heading for heading in (header or ())[:5] if heading]
    return ends(header) is not None or (len(named) == 3 and find(named, _PLAINLY_WEIGHT) == 2)


def is_no_prose(words: Sequence[str]) -> bool:
    """Whether they name each end of an edge once, unlike "from row to column", or only a time and a state."""
    if ends(words):
        return all(sum(is_named(word, end) for word in words) == 1 for end in (TAIL, HEAD))
    return len(words) == 2 and None not in (find(words, TIME), find(words, STATE))


def names_columns(row: Sequence[str]) -> bool:
    return ends(row) is not None or (len(row) <= 3 and find(row, STATE) is not None)
