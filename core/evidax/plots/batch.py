"""What a figure is of: jobs, the names of their rows, and what scores them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidax import analyses
from evidax.spec.analysis import Analysis
from evidax.spec.columns import Indices
from evidax.spec.jobs import Groups, Job
from evidax.spec.labelled import aligned
from evidax.spec.problems import ArgumentError
from evidax.spec.results import Result
from evidax.tables.cells import as_labels, plain
from evidax.tables.plans import Part
from evidax.tables.scoring import Runner, Scored

Subject = Callable[..., Any] | str  # an analysis's function, or its name
Suits = Callable[[Analysis[Any]], bool]  # whether an analysis has a figure

MOST_CURVES = 400  # more add ink and computing time, but nothing that the eye can see
_UNGROUPED = ("All studies",)
_MISSING = ("None", "nan", "<NA>", "NaT")  # how the data frame libraries' empty cells print

# Options that add fields or cost to a result, and their values for a figure that needs none.
_EXTRAS = dict.fromkeys(
    ("gradient", "location_gradient", "posterior", "cumulative", "leave_one_out", "keep_draws"),
    False,
)


@dataclass(frozen=True)
class Names:
    """Labels by position. Where there is none, the position stands in, counted from 1."""

    noun: str
    labels: Any = None

    def __call__(self, index: int) -> str:
        label: Any = None if self.labels is None else self.labels[int(index)]
        label = label.as_py() if hasattr(label, "as_py") else label
        text = "" if not isinstance(label, str) and str(label) in _MISSING else str(label)
        return text.strip() or f"{self.noun} {index + 1}"


@dataclass(frozen=True)
class Batch:
    """A row is what gets one result: a study, or in a pooled analysis a group of them."""

    parts: Sequence[Part]
    rows: int  # with those that are in no part, as the analysis refused them
    run: Runner
    study_name: Names
    row_name: Names
    results: Sequence[Result] = ()  # one for each part, where they are known
    unsigned: int = 0  # studies whose t is only a magnitude, which a two-sided test allows

    @property
    def job(self) -> Job[Any]:
        """The first job. All are of one analysis, and a pooled one has a job for each measure."""
        return self.parts[0].job

    @property
    def noun(self) -> str:
        return "studies" if self.job.groups is None else "groups"

    def sample(self, most: int = MOST_CURVES) -> Iterator[tuple[Job[Any], Indices]]:
        """Jobs for at most that many rows, evenly spaced over the batch, with those rows."""
        wanted = evenly_spaced(self.rows, most)
        for job, own, _ in self.parts:
            places = wanted if own is None else np.flatnonzero(np.isin(own, wanted))
            if len(places):
                yield take(job, places), places if own is None else own[places]


def describe(
    analysis: Subject,
    suits: Suits,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Job[Any]:
    """The job that the analysis's own function would score."""
    name = getattr(analysis, "__name__", analysis)
    if not (isinstance(name, str) and name in analyses.DESCRIBED and suits(analyses.load(name))):
        suitable = [own for own in analyses.DESCRIBED if suits(analyses.load(own))]
        given = name if isinstance(name, str) else type(name).__name__
        message = f"must be one of the functions {', '.join(suitable)}, not {given!r}"
        raise ArgumentError("analysis", message)
    return analyses.job_maker(name)(*args, **kwargs)


def from_job(job: Job[Any], labels: Iterable[Any] | None, run: Runner) -> Batch:
    axes = {"labels": int(job.analysis.pools)}
    labels = aligned({"labels": labels}, axes, job.labels)[0]["labels"]
    studies = Names("Study", listed(labels, job.studies))
    rows = studies if job.groups is None else Names("Group", job.groups.labels)
    return Batch([Part(job)], job.rows, run, studies, rows)


def from_table(scored: Scored, run: Runner) -> Batch:
    sheet, front, (job, _, held) = scored.sheet, scored.plan.front, scored.parts[0]
    labels = sheet.cells("label") if sheet.has("label") else None
    if front is None:
        studies = rows = Names("Row", labels)
    elif job.groups is None:
        studies = rows = Names("Row", _joined(front.columns[: len(sheet.used.get("study", [0]))]))
    else:
        studies = Names("Row", None if labels is None else labels.take(held))
        rows = Names("Group", _joined(_naming(front)) if sheet.has("group") else _UNGROUPED)
    count = job.rows if front is None else len(front)
    unsigned = int(np.count_nonzero(sheet.unsigned & ~sheet.rejected))
    return Batch(scored.parts, count, run, studies, rows, scored.results, unsigned)


def _naming(front: pa.Table) -> list[pa.ChunkedArray]:
    """The columns that name a group, without the last if that is its measure."""
    has_measure = front.num_columns > 1 and front.column_names[-1].startswith("measure")
    return list(front.columns[: front.num_columns - has_measure])


def _joined(columns: Iterable[pa.ChunkedArray]) -> pa.Array:
    return pc.binary_join_element_wise(*(as_labels(plain(column)) for column in columns), " ")


def names_for(result: Result, labels: Iterable[Any] | None) -> Names:
    """Names for a result's rows: the caller's, or else its groups'."""
    given = listed(labels, int(np.prod(result.shape)))
    if hasattr(result, "group"):
        return Names("Group", given or (_UNGROUPED if result.group is None else result.group))
    return Names("Study", given)


def listed(labels: Iterable[Any] | None, count: int) -> list[Any] | None:
    if labels is None:
        return None
    flat = [labels] if isinstance(labels, str) else list(getattr(labels, "flat", labels))
    if len(flat) != count:
        raise ArgumentError("labels", f"needs {count:,} labels, not {len(flat):,}")
    return flat


def evenly_spaced(count: int, most: int) -> Indices:
    """At most that many positions, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def take(job: Job[Any], rows: Indices) -> Job[Any]:
    """The job for these rows, which may repeat. Its studies come group after group."""
    studies, groups = rows, None
    if job.groups is not None:
        sizes = np.diff(job.groups.starts)[rows]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        groups = Groups(starts, np.arange(starts[-1]), np.arange(len(rows)))
        studies = groups.positions + np.repeat(job.groups.starts[rows] - starts[:-1], sizes)
    columns = {
        column.name: job.columns[column.name][rows if column.is_setting else studies]
        for column in job.analysis.columns
    }
    return replace(job, columns=columns, shape=(len(rows),), groups=groups)


def asking(job: Job[Any], **options: Any) -> Job[Any]:
    """The job with these options where it has them, no other extras, and no sampling by NUTS."""
    changes: dict[str, Any] = {**_EXTRAS, **options}
    if job.analysis.takes("posterior") and job.analysis.takes("method"):
        changes["method"] = "quadrature"
    own = {field.name for field in fields(job.options)}
    chosen = replace(job.options, **{name: changes[name] for name in own & changes.keys()})
    return replace(job, options=chosen)


def omissions(total: int, tried: int, drawn: int, noun: str) -> list[str]:
    """Sentences on the rows that a figure does not show."""
    notes = []
    if tried < total:
        notes.append(
            f"A sample of {tried:,} of the {total:,} {noun}, evenly spaced in their order."
        )
    if drawn < tried:
        notes.append(f"Not shown, for lack of a result: {tried - drawn:,} of {tried:,} {noun}.")
    return notes
