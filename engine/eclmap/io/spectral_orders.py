"""Validation of a visit's selection in a file of spectra, which has orders but no columns."""

from collections.abc import Sequence

from eclmap.errors import InputError
from eclmap.study.schema import Columns, Visit


def reject_column_selection(visit: Visit) -> None:
    """Raise InputError if `visit` sets regressors, or any column other than `error = ""`."""
    if visit.regressors or visit.columns not in (Columns(), Columns(error="")):
        raise InputError(f"{visit.file} has no columns to choose from. Remove columns and regressors.")


def select_spectral_order(visit: Visit, orders: Sequence[int]) -> int | None:
    """Return the one of the file's `orders` that `visit` selects, or None if `orders` is empty."""
    if not orders:
        if visit.order is not None:
            raise InputError(f"{visit.file} has no spectral orders. Remove order from the study's [[visit]].")
        return None
    if visit.order in orders or (visit.order is None and len(orders) == 1):
        return visit.order or orders[0]
    raise InputError(
        f"{visit.file} holds the spectral order(s) {', '.join(map(str, orders))}. Choose one, with "
        f"order = {orders[0]} in the study's [[visit]] or --order {orders[0]} for eclmap init."
    )
