"""Results as tables for pandas, which is an extra and is imported only when asked for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas


def data_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pandas.DataFrame:
    """Return a table with a copy of these columns, and with these `attrs`."""
    try:
        import pandas
    except ImportError as error:
        raise ImportError(
            'to_pandas() needs pandas. Install it with `pip install "gpasim[pandas]"`, or use '
            "to_numpy() or to_csv().",
            name="pandas",
        ) from error
    table = pandas.DataFrame(dict(columns), copy=True)
    table.attrs.update(attributes)
    return table


def keys_only(result: object, for_pandas: str) -> TypeError:
    """Return the error for `__array__`, without which pandas and numpy read a mapping's keys."""
    return TypeError(
        f"pandas and numpy would read only the keys of a {type(result).__name__}. Use "
        f"{for_pandas} or its to_numpy()."
    )
