"""The roles of a summary's columns, which follow from their order."""

import pandas as pd


def get_key_columns(summary: pd.DataFrame) -> list[str]:
    """The keys lie between `id` and `status`. The constants replace the key that lists them."""
    names = list(summary.columns)
    constants = [name for name in names if name.startswith("constants.")]
    return [name for name in names[1 : names.index("status")] if name != "constants"] + constants


def get_metric_columns(summary: pd.DataFrame) -> list[str]:
    keys = get_key_columns(summary)
    return [name for name in summary.select_dtypes("number").columns if name not in keys]
