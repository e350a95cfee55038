"""The default model B for a comparison with model A."""

from collections.abc import Iterable

from eclmap.store.selection import Row


def choose_comparison_model(scores: Iterable[Row], model: str | None) -> str | None:
    """Return the most informative model to compare with `model`, from one channel's rows of `scores`.

    Tied models differ only by noise. If `model` is not tied with the best model, return the best. Otherwise
    return the best smaller model that is not tied, which shows the effect of the last components, or else
    the best model with no map. Return `model` if no other model has a score.
    """
    ranked = sorted((row for row in scores if row["elpd"] is not None), key=lambda row: -row["elpd"])
    model_row = next((row for row in ranked if row["model"] == model), None)
    others = [row for row in ranked if row is not model_row]
    in_grid = [row for row in others if row["in_grid"]]
    if model_row is None or not model_row["tied"]:
        preferred = in_grid
    else:
        smaller = [row for row in in_grid if not row["tied"] and row["n"] < (model_row["n"] or 0)]
        preferred = smaller or [row for row in others if not row["has_map"]]
    return next((row["model"] for row in preferred or others), model)
