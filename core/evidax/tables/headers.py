"""What the field calls each quantity. Letter case, spaces and punctuation make no difference."""

import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence

Headers = Mapping[str, tuple[str, ...]]


@functools.lru_cache(2048)  # each table looks up the few hundred names below
def normalise(header: str) -> str:
    text = unicodedata.normalize("NFKC", header).casefold()
    text = re.sub(r"^(\w)['′’]$", r"\1prime", text)  # d′ is no Cohen's d
    return re.sub(r"[\W_]", "", re.sub(r"\|(\w+)\|", r"abs\1", text))


def keys(headers: Sequence[str]) -> list[str]:
    """Normalised, without what pandas, R and Polars add to a repeat: N.1 beside N is no n1."""
    present = set(headers)

    def original(header: str) -> str:
        stem = header.removesuffix(".1")
        if stem != header and stem in present and f"{stem}.2" not in present:
            return stem
        return re.sub(r"(_duplicated_|\.\.\.)\d+$", "", header)

    return [normalise(original(header)) for header in headers]


def _names(**quantities: str) -> Headers:
    return {quantity: (quantity, *others.split()) for quantity, others in quantities.items()}


def _per_group(**stems: str) -> Headers:
    """Group 1 is the treated one, as in metafor (m1i), meta (mean.e) and RevMan (Mean 1)."""
    roles = {"1": "e exp experimental treat treatment intervention", "2": "c ctrl control"}
    return {
        quantity + group: tuple(
            name
            for stem in (quantity, *others.split())
            for name in (
                *(
                    f"{stem}{group}",
                    f"{stem}{group}i",
                    f"{stem}_group{group}",
                    f"group{group}_{stem}",
                ),
                *(f"{stem}_{role}" for role in words.split()),
                *(f"{role}_{stem}" for role in words.split()[1:]),
            )
        )
        for quantity, others in stems.items()
        for group, words in roles.items()
    }


STUDY = _names(study="study_id study_name study_label studlab slab experiment")
LABEL = _names(
    label="study study_name study_label study_id study_or_subgroup studlab slab name short_title "
    "author authors paper reference citation trial id"
)
SIZE = _names(n="ni sample_size n_obs n_total total_n n_pairs")
MEAN = _names(mean="m mi", sd="sdi std stdev std_dev std_deviation standard_deviation")
OBSERVATIONS = {
    **STUDY,
    **_names(
        value="y score outcome response observation dv", condition="group arm level treatment"
    ),
}
SUBJECT = _names(subject="subject_id participant participant_id pair id")

# Columns that often hold the design, and as often something else.
DESIGN_HINTS = ("test", "type", "method", "paired")

T_TESTS = {
    **_names(
        t="t_value t_stat t_statistic t_val t_obs t_score",
        abs_t="",
        report="result results statistic test_statistic reported apa",
        f="f_value f_stat f_statistic",
        df="dof degrees_of_freedom df2 df_error df_den",
        df1="df_effect df_num",
        p="p_value p_val two_sided_p two_sided_p_value p_two_sided p_two_tailed sig_2_tailed",
        p_one_sided="one_sided_p one_sided_p_value p_one_tailed",
        tails="tail sided sides alternative",
        direction="sign",
        design="test_type study_design",
        d="cohens_d cohen_d smd",
        g="hedges_g hedge_g",
        dz="cohens_dz cohen_dz",
        null_value="null mu mu0 test_value",
        mean_diff="m_diff md mean_difference",
        sd_diff="sd_difference sd_differences",
        r="ri cor corr correlation pearson_r",
    ),
    **_names(**dict.fromkeys(DESIGN_HINTS, "")),
    **SIZE,
    **MEAN,
    **_per_group(n="total", mean="m", sd=""),
}

EFFECTS = {
    **T_TESTS,
    **_names(
        yi="te",
        effect="effect_size es estimate effect_estimate",
        log_or="ln_or log_odds_ratio",
        odds_ratio="or",
        fisher_z="fishers_z zi",
        se="sei se_te std_err std_error standard_error",
        variance="vi var v",
        ci_lower="ci_start ci_lb ci_low lower lower_ci lcl",
        ci_upper="ci_end ci_ub ci_high upper upper_ci ucl",
        measure="effect_measure",
        p_of_q="p_q",
        i2_of_q="i2_q",
        ai="",
        bi="",
        ci="",
        di="",
    ),
    **_per_group(events="event x"),
}

# Further names for the columns of analyses that read a table as it is.
PLAIN = {
    **{quantity: T_TESTS[quantity] for quantity in ("t", "f", "df", "r")},
    **SIZE,
    **_names(
        r_squared="r2 rsq",
        predictors="n_predictors",
        successes="hits events xi",
        trials="n total ni",
        p_value="p p_val",
    ),
}
