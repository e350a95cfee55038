"""Reuse of stored fits, without sampling, when only the star, the bands or a [[map]] have changed."""

from contextlib import suppress

import numpy as np

from eclmap.errors import InputError
from eclmap.fitting.temperatures import estimate_temperatures
from eclmap.fitting.user_maps import UserMaps
from eclmap.maps.summary import Estimate
from eclmap.models.maps import parse_model
from eclmap.observation.observation import Observation
from eclmap.observation.starlight import build_temperature_scale
from eclmap.store.restore import load_basis, load_posteriors, load_run_record, load_temperature_scales
from eclmap.store.run_copier import RunCopier, has_same_channels, load_run_settings, load_stored_run
from eclmap.store.selection import Selection
from eclmap.store.store import Store
from eclmap.study.identity import Run, compute_fits_key

_MAP_TOLERANCE = 1e-12  # relative to a map's largest coefficient; allows for rounding on another CPU


def reuse_fits(
    store: Store, writer: RunCopier, run: Run, observation: Observation, user_maps: UserMaps
) -> bool:
    """Copy `run` and its variants from a stored run with identical fits. Return False if there is none."""
    settings_by_key = load_run_settings(store)
    has_transit_visit = len(np.setdiff1d(observation.visit, observation.visit[~observation.in_transit])) > 0
    fits_key = compute_fits_key(run.settings, has_transit_visit)
    matching_keys = (
        key
        for key, settings in settings_by_key.items()
        if compute_fits_key(settings, has_transit_visit) == fits_key
    )
    source_key = next((key for key in matching_keys if has_same_channels(store, key, observation)), None)
    if source_key is None or not load_stored_run(store, source_key).models:
        return False
    scales = {}
    for channel, band in enumerate(observation.bands):
        # A channel that is skipped here gets a new pilot, which reports the error to the user.
        with suppress(InputError):
            scales[channel] = build_temperature_scale(run.study, band)
    existing_keys = set(settings_by_key)

    def recompute_temperatures(
        key: str, channel: int, is_nightside_visible: bool, models: list[str]
    ) -> dict[str, list[Estimate]]:
        """Return the temperature estimates of each of `models`, from its draws in the run `key`."""
        selection = Selection(key, channel=channel)
        posteriors = load_posteriors(store, selection, *models)
        basis = load_basis(store, selection, 0)
        return {
            name: estimate_temperatures(
                scales[channel],
                is_nightside_visible,
                basis,
                parse_model(name, run.study.map_names),
                posterior,
                posterior.draws,
            )
            for name, posterior in zip(models, posteriors, strict=True)
        }

    def is_map_unchanged(key: str, channel: int, name: str) -> bool:
        """Return whether the user map `name` has the coefficients that were fitted in the run `key`."""
        (posterior,) = load_posteriors(store, Selection(key, channel=channel), name)
        difference = np.abs(posterior.maps[0] - user_maps[name][channel].coefficients).max()
        return difference <= _MAP_TOLERANCE * np.abs(posterior.maps[0]).max()

    def copy_run(key: str, new_run: Run) -> None:
        """Copy the stored run `key` and, recursively, its variants to `new_run`."""
        existing_keys.add(new_run.key)
        source_run = load_stored_run(store, key)
        channels = sorted(scales.keys() & source_run.models.keys())
        writer.copy_run(key, source_run.tables, new_run, observation, channels)
        stored_scales = load_temperature_scales(store, Selection(key))
        stored_map_names = load_run_record(store, Selection(key)).map_names
        for channel in channels:
            models = source_run.models[channel]
            # The amplitude of a temperature map includes the star's error.
            star_sigmas = {
                scale and scale.star_sigma for scale in (scales[channel], stored_scales.get(channel))
            }
            for name in stored_map_names:
                is_kept = name in user_maps and name in models and is_map_unchanged(key, channel, name)
                if not is_kept or (user_maps[name][channel].assumes_radius and len(star_sigmas) > 1):
                    writer.drop_fit(new_run, channel, name)
                    models = [other for other in models if other != name]
            if scale := scales[channel]:
                estimates = recompute_temperatures(
                    key, channel, source_run.is_nightside_visible[channel], models
                )
                writer.add_temperatures(new_run, channel, scale, estimates)
        for kind, source_variant_key in source_run.variants.items():
            variant = new_run.build_variants()[kind]
            if variant.key not in existing_keys:
                copy_run(source_variant_key, variant)
            writer.add_variant(new_run, kind, variant)

    copy_run(source_key, run)
    writer.commit()
    return True
