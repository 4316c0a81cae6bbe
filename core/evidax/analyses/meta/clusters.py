"""Combine the dependent estimates of a cluster into one."""

import numpy as np

from evidax.analyses.meta.sets import group_and_place
from evidax.analyses.ragged import Studies
from evidax.vocabulary.columns import NOT_GIVEN, Floats, Indices, number_labels


def combine(studies: Studies, labels: Floats, correlation: float) -> tuple[Studies, Indices]:
    """An estimate per cluster, in order of first appearance, and each study's cluster.

    A cluster's m estimates are of one true effect, with errors correlated at ρ, so their
    generalised least squares mean holds all that they say. With u = 1/se, its weights are

        u·[ (u − ū)/(1 − ρ) + ū/(1 + (m − 1)ρ) ].
    """
    effect, se = studies.columns
    group, _ = group_and_place(studies.size)
    own = np.where(labels == NOT_GIVEN, -1 - np.arange(len(labels)), labels)
    # Complex numbers serve as pairs: a label joins studies within one group only.
    cluster, distinct = number_labels("cluster", group + 1j * own)
    members = np.bincount(cluster)[cluster]
    u = 1 / se
    mean = np.bincount(cluster, u)[cluster] / members
    weight = u * ((u - mean) / (1 - correlation) + mean / (1 + (members - 1) * correlation))
    precision = np.bincount(cluster, weight)
    estimate = np.bincount(cluster, weight * effect) / precision
    size = np.bincount(distinct.real.astype(np.intp))
    return Studies.consecutive(size, estimate, 1 / np.sqrt(precision)), cluster
