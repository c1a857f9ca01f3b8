"""The .tra files of the model checkers PRISM and Storm."""

import re

from mixbound.core.errors import InvalidRequest, Unreadable
from mixbound.core.limits import MAX_STATES
from mixbound.core.schema import shown
from mixbound.core.wording import counted
from mixbound.numerics.reading.decimals import OTHER
from mixbound.sources.fields.edges import Edges
from mixbound.sources.files.content import Content, check_claimed_states, is_stochastic
from mixbound.sources.files.options import Options
from mixbound.sources.files.tables.rows import split_rows
from mixbound.sources.files.tables.text import plain_text, without_comments

_TYPES = {"dtmc": "matrix", "ctmc": "rates"}
_PRISM_TITLE = re.compile(rb"\s*# Transitions \((\w+)\)")


def read_transitions(data: bytes, options: Options) -> Content:
    text = plain_text(data, options)
    rows = split_rows(without_comments(text, []))
    if len(rows) < 2:
        raise Unreadable("", "It has no transitions. Export the model's again.")
    [first], body, title = rows.first(1), rows.between(1), _PRISM_TITLE.match(text)
    model = first[0].lower() if len(first) == 1 else title[1].decode().lower() if title else None
    if model not in (*_TYPES, None) or len(first) > 2:
        raise InvalidRequest(
            "",
            f'It opens with {shown(" ".join(first))}, and a chain with "dtmc", "ctmc" or its numbers of '
            "states and transitions. A decision process (MDP) has choices, so no one chain: export a strategy's.",
        )
    if (body.lengths != 3).any():
        fields = body.lengths - (body.cells["kind"][body.lengths.cumsum() - 1] == OTHER) * (body.lengths == 4)
        body.refuse(fields != 3, "must give a state, the next state, a number, and perhaps an action.")
    table, declared = body.table(3), _declared_states(first, len(body))
    ends = table.positions([0, 1], range(MAX_STATES if declared is None else declared))
    edges = Edges(ends[:, 0], ends[:, 1], table.numbers([2])[:, 0], range(declared or int(ends.max()) + 1))
    kind = _TYPES[model] if model else "matrix" if is_stochastic(edges) else "rates"
    notes = [f"Read {counted(table.height, 'transition')} among {counted(len(edges.labels), 'state')}."]
    return Content("edges", edges, notes, type=kind, directed=True)


def _declared_states(first: list[str], transitions: int) -> int | None:
    if len(first) == 1:
        return None
    if not all(re.fullmatch("[0-9]{1,18}", cell) for cell in first):
        raise Unreadable("", "Its first line must give the numbers of states and transitions.")
    states, declared = map(int, first)
    check_claimed_states(states)
    if declared != transitions:
        raise Unreadable("", f"It declares {declared:,} transitions and lists {transitions:,}. Export it again.")
    return states
