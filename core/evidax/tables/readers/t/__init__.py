"""A t statistic and its sample sizes, from whatever a row reports."""
