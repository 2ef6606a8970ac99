"""`report`: from explanations to one self-contained page."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from importlib.resources import files
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from edgewise.core import Explanation
from edgewise.core.wording import VERDICTS, Names, counted, percent
from edgewise.errors import InputError
from edgewise.reports.cases import DIRECTED, Case, describe
from edgewise.reports.drawing import MOTIF_SIZE, SIZE, draw_fragment
from edgewise.reports.fragments import LARGEST_PART
from edgewise.reports.motifs import LARGEST, LARGEST_RING, Motif
from edgewise.reports.summary import Summary
from edgewise.saving import atomic

MAX_CASES = 5000
_MOTIFS_PER_CLASS, _EXAMPLES = 12, 3
_SCRIPTS = ("layout.js", "picture.js", "browse.js")


def report(
    found: Explanation | Iterable[Explanation | Case],
    path: str | PathLike[str],
    *,
    classes: Sequence[object] | None = None,
    target_names: Sequence[object] | None = None,
    title: str | None = None,
    note: str = "",
    overwrite: bool = False,
    max_cases: int = MAX_CASES,
) -> Path:
    """Write one HTML file that works offline: a summary, the motifs that recur, and a picture of each case.

    Args:
        found: What `explain` returned, or any iterable of explanations. It is read once, in bounded memory.
        path: The file to write.
        classes: The names of the classes, in the model's order.
        target_names: The names of what is predicted: one per label or regression output.
        title: The page's heading.
        note: A sentence below it, such as the model's test score.
        overwrite: Whether to replace an existing file.
        max_cases: How many cases the page shows at most. Its summary counts all.

    Returns:
        The file's path.
    """
    if not isinstance(max_cases, Integral) or max_cases < 1:
        raise InputError(f"max_cases must be a whole number of at least 1, not {max_cases!r}.")
    names, summary = Names(classes, target_names), Summary(max_cases)
    with atomic(path, overwrite) as partial:  # entered first, so that a taken name is refused before the work
        for position, one in enumerate(found if isinstance(found, Iterable) else [found]):
            if not isinstance(one, Explanation | Case):  # a command's workers make the cases
                raise InputError(f"report takes the list that explain returned, but was given a {type(one).__name__}.")
            summary.add(one if isinstance(one, Case) else describe(one, position, names))
        if not summary.total:
            raise InputError("There are no explanations to report.")
        # A lone surrogate, as in an undecodable file name, cannot be written.
        partial.write_text(_render(_contents(summary, title) | {"note": note}), encoding="utf-8", errors="replace")
    return Path(path)


def _contents(summary: Summary, title: str | None) -> dict[str, Any]:
    cases, outcomes = summary.shown(), sorted(summary.groups)
    kinds = {kind: place for place, kind in enumerate(sorted({kind for case in cases for kind in case.kinds()}))}
    motifs: dict[Motif, int] = {}
    groups, words, verdicts = [], _words(cases), [wording.name for wording in VERDICTS.values()]
    for outcome in outcomes:
        group, tiles = summary.groups[outcome], []
        own = [(place, case) for place, case in enumerate(cases) if case.outcome == outcome]
        own.sort(key=lambda entry: entry[1].verdict)  # the best examples are those that held
        for motif, count, elsewhere in summary.recurring(outcome, _MOTIFS_PER_CLASS):
            examples = [(place, case.texts["name"]) for place, case in own if motif in case.motifs][:_EXAMPLES]
            name = motif if isinstance(motif, str) else motif.name(link=words["case"] == "link")
            number = motifs.setdefault(motif, len(motifs))
            tiles.append({"number": number, "name": name, "count": count, "elsewhere": elsewhere, "examples": examples})
        counts = {"count": sum(group.verdicts), "verdicts": group.verdicts, "empty": group.empty}
        groups.append({"name": outcome[1], "motifs": tiles, **counts})
    places = {outcome: place for place, outcome in enumerate(outcomes)}
    return {
        "title": title or "Why the model predicts what it does",
        "words": words,
        "methods": sorted({case.method for case in cases}),
        "groups": groups,
        "verdicts": verdicts,
        "summary": summary,
        "shown": len(cases),
        "largest_motif": LARGEST,
        "largest_ring": LARGEST_RING,
        "largest_part": LARGEST_PART,
        "regression": any(case.regression for case in cases),
        "data": {
            "cases": [case.record(places[case.outcome], motifs, kinds) for case in cases],
            "motifs": [_motif_picture(motif, kinds) for motif in motifs],
            "kinds": [*kinds],
            "verdicts": verdicts,
            "suspects": bool(summary.suspected),
            "size": SIZE,
            "motifSize": MOTIF_SIZE,
        },
    }


def _words(cases: list[Case]) -> dict[str, str]:
    nouns = {case.noun for case in cases}
    if nouns == {"molecule"}:
        return {"case": "molecule", "edge": "bond", "motif": "fragment", "search": "Name or SMILES"}
    noun = nouns.pop() if len(nouns) == 1 else "case"
    return {"case": noun, "edge": "edge", "motif": "motif", "search": "Name of a case, or of a node in its picture"}


def _motif_picture(motif: Motif, kinds: dict[str, int]) -> dict[str, Any]:
    if isinstance(motif, str):
        return draw_fragment(motif)
    nodes = [("", None if kind is None else kinds.setdefault(kind, len(kinds)), root) for kind, root in motif.roles]
    return {
        "nodes": nodes,
        "edges": [(source, target, 0, DIRECTED * directed) for source, target, directed in motif.arcs],
    }


def _render(contents: dict[str, Any]) -> str:
    def source(name: str) -> str:
        return (files(__package__) / "page" / name).read_text(encoding="utf-8")

    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters.update(counted=counted, number="{:,}".format, percent=percent)
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    script = "\n".join(map(source, _SCRIPTS))
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    template = jinja.from_string(source("report.html.j2"))
    return template.render(contents, style=source("report.css"), script=script, script_hash=script_hash)
