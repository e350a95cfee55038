"""Detection of bands and times in Eureka! and JWST pipeline products that do not describe the data."""

import re
from dataclasses import replace

import numpy as np

from eclmap.errors import InputError
from eclmap.io.column_names import normalize_column_name
from eclmap.io.light_curves import LightCurves
from eclmap.io.table import Table
from eclmap.study.schema import Visit

_TEMPLATE_BAND = (1.5, 4.5)  # wave_min and wave_max in Eureka!'s stage 4 control file, in microns


def validate_jwst_time_column(table: Table, time_index: int) -> None:
    """Raise InputError if column `time_index` is `MJD` in whtlt.ecsv or phot.ecsv: spacecraft UTC."""
    names = {normalize_column_name(name): name for name in table.names}
    is_white_light = any(name.startswith("whitelightflux") for name in names)
    if normalize_column_name(table.get_label(time_index)) not in ("mjd", "mjdd") or not (
        is_white_light or "netaperturesum" in names
    ):
        return
    if "bjdtdb" in names:
        remedy = f"Use its column {names['bjdtdb']}."
    elif is_white_light:
        remedy = "Give the x1dints.fits file of the same exposure, with bins = 1 under [channels]."
    else:
        remedy = "Add a column BJD_TDB, from int_mid_BJD_TDB in the INT_TIMES of the calints.fits files."
    raise InputError(
        f"{table.path}: the JWST pipeline's column {table.names[time_index]} is UTC at the spacecraft, which "
        f"can be 9 minutes from BJD_TDB. {remedy}"
    )


def drop_stage4_band(curves: LightCurves, visit: Visit, is_photometry: bool) -> LightCurves:
    """Return `curves` without its band if Eureka! copied that from the control file, as for photometry."""
    if curves.edges is None or len(curves.edges) != 1:
        return curves
    if is_photometry:
        return _drop_band(curves, visit, "for photometry Eureka! copies it from the control file")
    if np.allclose(curves.edges[0], _TEMPLATE_BAND):
        return _drop_band(curves, visit, "it is the placeholder in Eureka!'s control file")
    return curves


def drop_stage5_band(table: Table, curves: LightCurves, visit: Visit) -> LightCurves:
    """Return `curves` without its band if `table` is from Eureka!'s stage 5 and the band is invalid."""
    if (
        "lcdata" not in map(normalize_column_name, table.names)
        or curves.edges is None
        or len(curves.edges) != 1
    ):
        return curves
    # Only the file name distinguishes white light from channel 0.
    file_name = table.path.name.lower()
    if "white" in file_name and not re.search(r"table_save_(ch\d|shared)", file_name):
        return _drop_band(curves, visit, "Eureka!'s stage 5 gives white light the band of channel 0")
    return drop_stage4_band(curves, visit, is_photometry=False)


def _drop_band(curves: LightCurves, visit: Visit, reason: str) -> LightCurves:
    assert curves.edges is not None
    low, high = curves.edges[0]
    remark = (
        f"its band, {low:g} to {high:g} µm, is not used, since {reason}. There is no temperature until the "
        "study's [[visit]] states the true band or filters."
    )
    remarks = curves.remarks if visit.band or visit.filters else (*curves.remarks, remark)
    return replace(curves, edges=None, remarks=remarks)
