"""How often something happened over replicates, with its Monte Carlo error."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.stats import binomtest


def rates(events: Mapping[str, pd.Series], groups: list[pd.Series]) -> pd.DataFrame:
    """Each event's share in each group, its standard error and Wilson's 95% interval.

    At a share of 0 or 1 the standard error is 0, and only the interval shows the uncertainty.
    """
    grouped = pd.DataFrame(events).groupby(groups, sort=False)
    count, columns = grouped.size(), dict[str, object]()
    for name, hits in grouped.sum().items():
        share = hits / count
        ends = [test.proportion_ci(method="wilson") for test in map(binomtest, hits, count)]
        columns |= {
            name: share,
            f"{name}_se": np.sqrt(share * (1 - share) / count),
            f"{name}_low": [end.low for end in ends],
            f"{name}_high": [end.high for end in ends],
        }
    return pd.DataFrame(columns).assign(replicates=count)
