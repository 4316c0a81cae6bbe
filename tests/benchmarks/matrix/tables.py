"""The made-up studies of `tests.load.studies`, laid out as users' tables are."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from evidax_service.cli.commands import COMMANDS
from tests.load.studies import MAKERS, factors_of
from tests.service.servers import EVIDAX

_T, _COUNTS = ("t", "n1"), ("successes", "trials", "null")
_HEADERS = {
    "ttest": _T,
    "correlation": ("r", "n"),
    "binomial": _COUNTS,
    "anova": ("mean", "sd", "n"),
    "anova_from_f": ("f", "groups", "n_per_group"),
    "factorial_anova": ("y",),
    "regression": ("r_squared", "n", "predictors"),
    "order_test": ("mean", "sd", "n"),
    "restrict": ("unrestricted", "posterior_probability"),
    "lr_normal": ("t", "df"),
    "lr_binomial": _COUNTS,
    "lr_asymptotic": ("p_value", "dimension"),
    "lr_regression": ("f", "df1", "df2"),
    "compare_ttest": _T,
    "compare_binomial": _COUNTS,
    "meta_ttest": _T,
    "meta_analysis": ("d", "se"),
    "meta_counts": ("events1", "n1", "events2", "n2"),
    "meta_regression": ("d", "se", "dose"),
    "robust_meta_analysis": ("d", "se"),
    "sensitivity": _T,
}


def table_of(name, columns):
    """The table's columns by header, and the options that score it."""
    if name == "contingency":
        return dict(zip("abcd", columns[0].reshape(-1, 4).T, strict=True)), {}
    if name == "factorial_from_f":
        study, term = np.indices(columns[0].shape).reshape(2, -1)
        table = {"study": study, "term": np.array(["a", "b", "a:b"])[term], "F": columns[0].ravel()}
        dfs = {"df1": np.array([1, 2, 2])[term], "df2": columns[1][study] - 6}
        return table | dfs, {"design": "independent"}
    options = {option: value for option, value in MAKERS[name][1].items() if option != "names"}
    headers, first = _HEADERS.get(name), columns[0]
    if headers is None:  # raw data for a regression
        headers, columns = ("y", "a", "b"), (first, *np.moveaxis(columns[1], -1, 0))
        options["predictors"] = headers[1:]
    if "meta" in name and name != "meta_ttest":  # as from arrays; tables have them by default
        options["posterior"] = False
    if name == "meta_regression":
        options["moderators"] = headers[2:]
    table = {header: column.ravel() for header, column in zip(headers, columns, strict=True)}
    if name == "factorial_anova":
        table, options = table | factors_of(first.size), {"factors": ("a", "b")}
    if first.ndim > 1:
        study, within = np.indices(first.shape).reshape(2, -1)
        table["group" if "meta" in name else "study"] = study
        if "mean" in table:
            table["condition"] = np.array(["m1", "m2", "m3"])[within]
    return table, options


def command_for(name, columns, folder):
    """Write the table into the folder, and give the command that scores it there."""
    table, options = table_of(name, columns)
    pyarrow.csv.write_csv(pa.table(table), Path(folder, "in.csv"))
    command = next(command for command, analysis in COMMANDS.items() if analysis == name)
    flags = [
        f"--no-{o}" if v is False else f"--{o}={','.join(v) if isinstance(v, tuple) else v}"
        for o, v in options.items()
    ]
    return [*EVIDAX, command, "in.csv", *flags, "-o", "out.csv"]
