-- The users' tables, each defined once. They are temporary views over the selection, which is held in
-- variables: run, study, study_file, lmax, n, channel, a, b, region, visit, start, end and zones. Names that begin
-- with an underscore are internal. Each statement follows its dependencies.

-- A plain sum's last digit depends on the order of its rows, and so on the order in which workers finished.
-- This one splits each term into a multiple of 2⁻²⁰ and a multiple of 2⁻⁵⁰, both of which add up exactly.
-- A double near 6e9, or near 6, has no finer digits, so adding and subtracting that constant does the rounding.
CREATE TEMP MACRO _total(x) AS sum(x + 6e9 - 6e9) + sum(x - (x + 6e9 - 6e9) + 6e0 - 6e0);

-- The standard error of the sum of x: √(count × variance).
CREATE TEMP MACRO standard_error(x) AS
    sqrt(abs(count(x) * _total(x * x) - _total(x) ** 2) / nullif(count(x) - 1, 0));

-- WEAK_ELPD is filled in from selection.py.
CREATE TEMP MACRO is_weak(delta) AS abs(delta) < WEAK_ELPD;

CREATE TEMP MACRO is_tied(delta, se) AS is_weak(delta) OR abs(delta) < se;

CREATE TEMP MACRO _selected(r, c) AS
    r = getvariable('run') AND (getvariable('channel') IS NULL OR c = getvariable('channel'));

CREATE TEMP MACRO _in_grid(whole, x, y) AS
    coalesce(whole AND x <= getvariable('lmax') AND y <= getvariable('n'), false);

CREATE TEMP MACRO _narrowed() AS
    getvariable('region') IS NOT NULL OR getvariable('visit') IS NOT NULL OR getvariable('start') IS NOT NULL;

-- A failed fit's reason is one line, and then its traceback.
CREATE TEMP MACRO _headline(reason) AS split_part(reason, chr(10), 1);

CREATE TEMP VIEW _times AS
SELECT * FROM times
WHERE run = getvariable('run')
    AND (getvariable('region') IS NULL OR region = getvariable('region'))
    AND (getvariable('visit') IS NULL OR visit = getvariable('visit'))
    AND (getvariable('start') IS NULL OR time BETWEEN getvariable('start') AND getvariable('end'));

CREATE TEMP VIEW _fits AS
SELECT * REPLACE (_headline(reason) AS reason), _in_grid(whole, lmax, n) AS in_grid
FROM fits JOIN (SELECT DISTINCT * FROM models) USING (run, model) WHERE _selected(run, channel);

CREATE TEMP VIEW _assumptions AS
SELECT 'study' AS assumption, getvariable('run') AS source
UNION ALL SELECT kind, variant FROM variants WHERE run = getvariable('run');

CREATE TEMP VIEW failures AS
SELECT channel, model, assumption, _headline(reason) AS reason,
    nullif(substr(reason, length(_headline(reason)) + 2), '') AS traceback
FROM fits JOIN _assumptions ON run = source
WHERE status = 'failed' AND _selected(getvariable('run'), channel) ORDER BY ALL;

CREATE TEMP VIEW _pointwise AS
SELECT * FROM pointwise WHERE _selected(run, channel);

CREATE TEMP VIEW _scored AS
SELECT channel, model, point, elpd FROM _pointwise
WHERE NOT _narrowed() OR point IN (SELECT point FROM _times);

CREATE TEMP VIEW _best AS
SELECT channel, first(model ORDER BY elpd DESC, n, lmax) AS best,
    first(model ORDER BY bic, n, lmax) AS bic_choice, min(bic) AS lowest_bic
FROM _fits WHERE in_grid AND elpd IS NOT NULL GROUP BY channel;

CREATE TEMP VIEW _known_gaps AS
SELECT * FROM gaps SEMI JOIN _best USING (channel, best) WHERE _selected(run, channel);

-- The missing models are filtered after the aggregation. With the filter first, the planner underestimates their
-- row count, and builds its hash table from their points instead of the best model's.
CREATE TEMP VIEW _new_gaps AS
WITH missing AS MATERIALIZED (
    SELECT channel, model, best FROM _fits JOIN _best USING (channel)
    ANTI JOIN _known_gaps USING (channel, model) WHERE elpd IS NOT NULL
)
SELECT getvariable('run') AS run, channel, model, best, delta_elpd, delta_se
FROM (
    SELECT channel, a.model, _total(a.elpd - b.elpd) AS delta_elpd, standard_error(a.elpd - b.elpd) AS delta_se
    FROM _pointwise a
    JOIN (SELECT * FROM _pointwise p SEMI JOIN missing ON p.channel = missing.channel AND p.model = missing.best) b
        USING (channel, point)
    GROUP BY ALL
) JOIN missing USING (channel, model);

-- The channels whose eclipse is not detected.
CREATE TEMP VIEW _undetected AS
SELECT channel FROM upper_limits WHERE _selected(run, channel) AND model = 'smooth' AND quantity = 'depth';

-- Each fit's rank over the whole light curve, ignoring point filters. Without a detected eclipse no model is leading.
CREATE TEMP VIEW _ranking AS
WITH gapped AS (
    SELECT f.*, best, coalesce(model = bic_choice, false) AS bic_choice, bic - lowest_bic AS delta_bic,
        delta_elpd, delta_se, coalesce(is_tied(delta_elpd, delta_se), false) AS tied,
        channel NOT IN (FROM _undetected) AS detected
    FROM _fits f LEFT JOIN _best USING (channel)
    LEFT JOIN (
        SELECT * EXCLUDE (best) FROM _known_gaps UNION ALL SELECT * EXCLUDE (best) FROM _new_gaps
    ) USING (channel, model)
), sized AS (
    SELECT *,
        detected AND in_grid AND tied AND n = min(n) FILTER (in_grid AND tied) OVER (PARTITION BY channel) AS smallest,
        detected AND (
            in_grid AND tied AND n = min(n) FILTER (in_grid AND tied) OVER (PARTITION BY channel, lmax) OR bic_choice
        ) AS "leading"
    FROM gapped
), rated AS (
    SELECT *, smallest AND elpd >= max(elpd) FILTER (smallest) OVER (PARTITION BY channel) - 0.5 AS near
    FROM sized
)
SELECT * EXCLUDE (smallest, near, detected),
    near AND lmax = min(lmax) FILTER (near) OVER (PARTITION BY channel) AS recommended
FROM rated;

CREATE TEMP VIEW _clipped AS SELECT channel, point, true AS clipped FROM clipped WHERE _selected(run, channel);

CREATE TEMP VIEW _samples AS
SELECT * REPLACE (used AND clipped IS NULL AS used, clipped IS NOT NULL AS clipped)
FROM samples LEFT JOIN _clipped USING (channel, point) WHERE _selected(run, channel);

-- The visits that a channel lacks, such as another instrument's. A channel with no flux at all keeps its rows.
CREATE TEMP VIEW _absent AS
SELECT channel, visit FROM samples JOIN times USING (run, point) WHERE _selected(run, channel)
GROUP BY channel, visit QUALIFY count(flux) = 0 AND sum(count(flux)) OVER (PARTITION BY channel) > 0;

CREATE TEMP VIEW data AS
SELECT channel, visit, point, time, flux, flux_err, region, used,
    CASE WHEN point IN (SELECT point FROM flagged WHERE run = getvariable('run')) THEN 'flagged'
        WHEN flux IS NULL THEN 'no flux'
        WHEN masked THEN 'masked' WHEN region = 'transit' THEN 'transit' WHEN clipped THEN 'outlier' END AS reason
FROM _samples JOIN _times USING (point) ANTI JOIN _absent USING (channel, visit) ORDER BY channel, point;

CREATE TEMP VIEW systematics AS
SELECT channel, visit, term, stated, probability, median, low, high, unit
FROM terms WHERE _selected(run, channel) ORDER BY channel, position;

CREATE TEMP VIEW orbit AS
SELECT channel, name, source, median, low, high
FROM orbit_values WHERE _selected(run, channel) ORDER BY channel, position;

CREATE TEMP VIEW budget AS
SELECT channel, quantity, known, half_width FROM budget_lines WHERE _selected(run, channel)
ORDER BY channel, min(position) OVER (PARTITION BY channel, quantity), position;

CREATE TEMP VIEW visits AS
SELECT channel, visit, level, error_scale, errors_given, ramp, points
FROM calibrations c JOIN (
    SELECT channel, visit, count(*) AS points, count(flux_err) > 0 AS errors_given
    FROM _samples JOIN times USING (run, point) WHERE used GROUP BY ALL
) USING (channel, visit)
WHERE _selected(c.run, channel) ORDER BY channel, visit;

-- Sorts the points in eclipse first. `elapsed` counts from the eclipse nearest the first point in this order.
CREATE TEMP MACRO _eclipsed_first(region, clock) AS (region NOT IN ('ingress', 'total', 'egress'), clock);

-- The data as they are fitted: the pilot's stellar level at 1, and the errors scaled.
CREATE TEMP VIEW curve AS
WITH calibrated AS (
    SELECT *, arg_min(eclipse, start) OVER (PARTITION BY channel) AS first_eclipse
    FROM calibrations JOIN (
        SELECT run, visit, min(_eclipsed_first(region, clock)) AS start,
            arg_min(24 * clock - hours, _eclipsed_first(region, clock)) AS eclipse
        FROM times WHERE run = getvariable('run') GROUP BY ALL
    ) USING (run, visit) WHERE _selected(run, channel)
)
SELECT s.channel, t.visit, point, time, hours, 24 * clock - first_eclipse AS elapsed,
    flux / level AS flux, coalesce(flux_err / level, 1) * error_scale AS flux_err, region, used, masked
FROM _samples s JOIN _times t USING (point)
JOIN calibrated c ON c.channel = s.channel AND c.visit = t.visit
WHERE flux IS NOT NULL ORDER BY s.channel, point;

CREATE TEMP VIEW channels AS
SELECT channel, (wave_low + wave_high) / 2 AS wavelength, wave_low, wave_high,
    (points - coalesce(outliers, 0))::INTEGER AS points, pilot, star, reason
FROM bands b LEFT JOIN pilots USING (run, channel)
LEFT JOIN (SELECT channel, count(*) AS outliers FROM _clipped GROUP BY channel) USING (channel)
WHERE _selected(b.run, channel) ORDER BY channel;

-- Every model's sum over the selected points, against one model or else against the grid's best.
CREATE TEMP MACRO _against(pinned) AS TABLE
WITH against AS (
    SELECT channel, coalesce(pinned, best) AS model
    FROM (SELECT DISTINCT channel FROM _fits) LEFT JOIN _best USING (channel)
)
SELECT channel, a.model, b.model AS against, count(*) AS points, _total(a.elpd) AS elpd,
    standard_error(a.elpd) AS elpd_se, _total(a.elpd - b.elpd) AS delta_elpd,
    standard_error(a.elpd - b.elpd) AS delta_se
FROM _scored a
LEFT JOIN (SELECT * FROM _pointwise SEMI JOIN against USING (channel, model)) b USING (channel, point)
GROUP BY ALL;

CREATE TEMP VIEW versus AS
SELECT *, delta_elpd / nullif(delta_se, 0) AS ratio, is_weak(delta_elpd) AS weak,
    is_tied(delta_elpd, delta_se) AS tied
FROM _against(getvariable('b')) ORDER BY channel, elpd DESC, model;

CREATE TEMP VIEW scores AS
SELECT channel, model, lmax, n, status, recommended, r.tied,
    if(_narrowed(), v.elpd, r.elpd) AS elpd,
    if(_narrowed(), v.elpd_se, r.elpd_se) AS elpd_se,
    if(_narrowed(), v.delta_elpd, r.delta_elpd) AS delta_elpd,
    if(_narrowed(), v.delta_se, r.delta_se) AS delta_se,
    p_loo, chi2, free_chi2, bic, delta_bic, max_k, refits, ess, rhat, mark, note,
    if(_narrowed(), v.points, r.points) AS points,
    in_grid, coalesce(model = best, false) AS best, bic_choice, "leading", reason, has_map
FROM _ranking r
LEFT JOIN (SELECT * FROM _against(NULL) WHERE _narrowed()) v USING (channel, model)
LEFT JOIN (SELECT * FROM marks WHERE study = getvariable('study')) USING (channel, model)
ORDER BY channel, 8 DESC NULLS LAST, lmax, n, model;

-- Nearly every model is some other's parent, so a join of single points would hold them all, at 90 bytes each.
-- Lists of up to 256 points take far less. Their elements align, since a channel's fits store the same points in order.
CREATE TEMP VIEW steps AS
WITH pieces AS MATERIALIZED (
    SELECT pieces.*, parent FROM (
        SELECT channel, model, point // 256 AS piece,
            list(if(NOT _narrowed() OR point IN (SELECT point FROM _times), elpd, NULL)) AS elpds
        FROM _pointwise GROUP BY channel, model, piece
    ) pieces JOIN _fits USING (channel, model)
), differences AS (
    SELECT channel, a.model, unnest(a.elpds) - unnest(b.elpds) AS delta
    FROM pieces a JOIN (SELECT channel, piece, model AS parent, elpds FROM pieces) b USING (channel, piece, parent)
)
SELECT channel, model, parent AS previous, delta_elpd, delta_se, delta_elpd / nullif(delta_se, 0) AS ratio,
    is_weak(delta_elpd) AS weak, lmax, n
FROM (
    SELECT channel, model, _total(delta) AS delta_elpd, standard_error(delta) AS delta_se FROM differences
    GROUP BY ALL HAVING count(delta) > 0
) JOIN (SELECT channel, model, parent, lmax, n FROM _fits) USING (channel, model) ORDER BY channel, lmax, n;

CREATE TEMP MACRO _region_order(region) AS
    list_position(['pre', 'ingress', 'total', 'egress', 'post', 'all'], region);

CREATE TEMP VIEW visit_regions AS
SELECT channel, model, visit, region, points, s.elpd, lmax, n
FROM (
    SELECT channel, model, visit, region, count(*) AS points, _total(elpd) AS elpd
    FROM _pointwise JOIN _times USING (point) GROUP BY ALL
) s JOIN (SELECT channel, model, lmax, n FROM _fits) USING (channel, model)
ORDER BY channel, lmax, n, model, visit, _region_order(region);

CREATE TEMP VIEW regions AS
SELECT channel, model, region, sum(points)::BIGINT AS points, _total(elpd) AS elpd, lmax, n
FROM visit_regions GROUP BY channel, model, region, lmax, n ORDER BY channel, lmax, n, model, _region_order(region);

-- model_flux = systematics × (1 + planet), and flux = model_flux + residual.
CREATE TEMP VIEW points AS
SELECT channel, model, point, time, region, elpd, pareto_k, refit, flux - residual AS model_flux,
    residual::DOUBLE AS residual, visit, hours, elapsed, flux, flux_err, planet::DOUBLE AS planet,
    (flux - residual) / (1 + planet::DOUBLE) AS systematics
FROM _pointwise JOIN curve USING (channel, point) ORDER BY channel, model, point;

CREATE TEMP VIEW drivers AS
SELECT channel, point, time, region, a.elpd - b.elpd AS delta_elpd, visit, hours
FROM _pointwise a JOIN _pointwise b USING (channel, point) JOIN _times USING (point)
WHERE a.model = getvariable('a') AND b.model = getvariable('b')
ORDER BY channel, abs(a.elpd - b.elpd) DESC, point;

CREATE TEMP VIEW pair AS
SELECT channel, region, points, delta_elpd, delta_se, delta_elpd / nullif(delta_se, 0) AS ratio,
    is_weak(delta_elpd) AS weak, is_tied(delta_elpd, delta_se) AS tied
FROM (
    SELECT channel, coalesce(region, 'all') AS region, count(*) AS points,
        _total(delta_elpd) AS delta_elpd, standard_error(delta_elpd) AS delta_se
    FROM drivers GROUP BY GROUPING SETS ((channel, region), (channel))
) ORDER BY channel, _region_order(region);

CREATE TEMP VIEW _findings AS
SELECT * FROM findings WHERE _selected(run, channel) AND lmax = getvariable('lmax') AND n = getvariable('n');

CREATE TEMP VIEW checks AS
SELECT channel, name, verdict, value, message, evidence FROM (
    SELECT *, 0 AS part FROM data_findings WHERE _selected(run, channel)
    UNION ALL BY NAME SELECT *, 1 AS part FROM _findings
)
-- A model check replaces the data check of the same name, unless the data check failed.
QUALIFY row_number() OVER (PARTITION BY channel, name ORDER BY verdict = 'fail' DESC, part DESC) = 1
ORDER BY channel, part, position;

CREATE TEMP VIEW _members AS
SELECT DISTINCT source, channel, assumption, recommended, quantity,
    -- One component cannot constrain an offset, so the two-component model supplies it.
    if(n = 1 AND quantity = 'hemisphere_offset', coalesce(child, model), model) AS model
FROM (SELECT * FROM _ranking WHERE "leading")
LEFT JOIN (SELECT channel, parent AS model, model AS child FROM _fits WHERE whole) USING (channel, model)
CROSS JOIN unnest(['depth', 'hemisphere_offset', 'dayside_temperature']) quantities(quantity)
JOIN _assumptions ON assumption = 'study' OR recommended AND assumption <> 'sampler';

CREATE TEMP VIEW spread AS
SELECT channel, model, assumption, recommended, quantity, median, low, high
FROM _members m JOIN estimates e USING (channel, model, quantity)
WHERE e.run = m.source ORDER BY channel, quantity, assumption DESC, model;

CREATE TEMP VIEW _undescribed AS
SELECT channel FROM data_findings WHERE _selected(run, channel) AND name = 'goodness' AND verdict = 'fail';

-- The numbers to quote: the pilot's, unless no model describes the data.
CREATE TEMP VIEW _ranges AS
SELECT channel, quantity, median, low, high, upper_limit
FROM estimates LEFT JOIN upper_limits USING (run, channel, model, quantity) ANTI JOIN _undescribed USING (channel)
WHERE _selected(run, channel) AND model = 'smooth' AND quantity IN (
    'depth', 'hemisphere_offset', 'offset', 'hotspot_lon', 'hotspot_lat', 'dayside_temperature',
    'nightside_temperature'
);

CREATE TEMP VIEW summary AS
SELECT channel, model, quantity, e.median, e.low, e.high, low95, high95, r.low AS range_low, r.high AS range_high,
    -- Positivity keeps a model's flux from 0 even in pure noise, so the smooth map's limit holds for all.
    if(channel IN (FROM _undescribed), NULL, coalesce(r.upper_limit, u.upper_limit)) AS upper_limit
FROM estimates e LEFT JOIN upper_limits u USING (run, channel, model, quantity)
LEFT JOIN _ranges r USING (channel, quantity)
WHERE _selected(run, channel) ORDER BY channel, model, position;

CREATE TEMP VIEW visit_summary AS
SELECT channel, visit, quantity, median, low, high FROM visit_values ANTI JOIN _undescribed USING (channel)
WHERE _selected(run, channel) AND (getvariable('visit') IS NULL OR visit = getvariable('visit'))
ORDER BY channel, position;

CREATE TEMP VIEW spectrum AS
-- One model for every channel, since a change of model looks like a trend. A run of format 1 has no smooth
-- map, and shows the grid model with the highest elpd over its channels.
WITH common AS (
    SELECT model FROM fits WHERE run = getvariable('run') AND (model = 'smooth' OR _in_grid(whole, lmax, n))
    GROUP BY model ORDER BY model = 'smooth' DESC, count(elpd) DESC, sum(elpd) DESC, model LIMIT 1
), quantities AS (
    SELECT channel,
        any_value(r) FILTER (quantity = 'depth') AS d,
        any_value(r) FILTER (quantity = 'hemisphere_offset') AS o,
        any_value(r) FILTER (quantity = 'dayside_temperature') AS t,
        any_value(r) FILTER (quantity = 'nightside_temperature') AS night
    FROM summary r SEMI JOIN common USING (model) ANTI JOIN _undescribed USING (channel) GROUP BY channel
)
SELECT channel, wavelength, wave_low, wave_high, (SELECT model FROM common) AS model, ranked.model AS recommended,
    d.median AS depth, d.low AS depth_low, d.high AS depth_high,
    o.median AS hemisphere_offset, o.low AS hemisphere_offset_low, o.high AS hemisphere_offset_high,
    t.median AS dayside_temperature, t.low AS dayside_temperature_low, t.high AS dayside_temperature_high,
    night.median AS nightside_temperature, night.low AS nightside_temperature_low,
    night.high AS nightside_temperature_high,
    d.range_low AS depth_range_low, d.range_high AS depth_range_high,
    o.range_low AS hemisphere_offset_range_low, o.range_high AS hemisphere_offset_range_high,
    d.upper_limit AS depth_upper_limit, t.upper_limit AS dayside_temperature_upper_limit,
    night.upper_limit AS nightside_temperature_upper_limit
FROM channels LEFT JOIN quantities USING (channel)
LEFT JOIN (SELECT channel, model FROM _ranking WHERE recommended) ranked USING (channel)
ORDER BY channel;

-- Zones that were computed for a zone count other than the requested one are not shown.
CREATE TEMP VIEW _zoning AS
SELECT * FROM zonings WHERE run = getvariable('run') AND asked = coalesce(getvariable('zones'), asked);

CREATE TEMP VIEW zones AS
SELECT lon, lat, zone, agreement FROM zone_cells SEMI JOIN _zoning USING (run) ORDER BY lon, lat;

CREATE TEMP VIEW zone_spectra AS
SELECT channel, zone, wavelength, brightness, brightness_low, brightness_high,
    temperature, temperature_low, temperature_high
FROM zone_values SEMI JOIN _zoning USING (run) JOIN channels USING (channel) ORDER BY channel, zone;

CREATE TEMP VIEW zone_tests AS
SELECT (SELECT count(DISTINCT zone) FROM zones) AS zones, brightness_p, shape_p FROM _zoning;

-- A variant is a run that a check derived from the current run. The latest run of another study is not superseded.
-- Formats 1 and 2 did not record a study's file, so a run of theirs may be any study's latest, unless the same
-- text and data have been fitted since.
CREATE TEMP VIEW runs AS
WITH latest AS (
    SELECT run FROM study_runs WHERE latest AND (study, file) <> (getvariable('study'), getvariable('study_file'))
    UNION SELECT run FROM run_settings ANTI JOIN study_runs USING (run)
    ANTI JOIN (FROM run_settings SEMI JOIN study_runs USING (run)) USING (study, study_text, data_hash)
    WHERE opened IS NOT NULL
)
SELECT run, study,
    CASE WHEN run = getvariable('run') THEN 'current'
        WHEN run IN (SELECT variant FROM variants WHERE run = getvariable('run')) THEN 'variant'
        WHEN run IN (FROM latest UNION SELECT variant FROM variants SEMI JOIN latest USING (run))
            THEN 'other study'
        ELSE 'superseded' END AS state,
    (SELECT count(*) FROM fits WHERE fits.run = run_settings.run) AS fits, created, version, data_hash
FROM run_settings ORDER BY created, run;

-- Internal views for the commands, the checks and the screens.

-- The run that a store shows when it is opened without its study.
CREATE TEMP VIEW _latest_run AS
SELECT run, study, study_text, lmax, n FROM run_settings WHERE opened IS NOT NULL ORDER BY opened DESC LIMIT 1;

-- Has one row if the selected run is on record as the selected study's latest.
CREATE TEMP VIEW _study_run AS
SELECT run FROM study_runs
WHERE latest AND (run, study, file) = (getvariable('run'), getvariable('study'), getvariable('study_file'));

-- The valid ranges of a selection's filters, and the number of selected points.
CREATE TEMP VIEW _extent AS
SELECT (SELECT count(*) FROM bands WHERE run = getvariable('run')) AS channels,
    (
        SELECT count(*) FROM _times
        WHERE getvariable('channel') IS NULL OR getvariable('visit') IS NULL OR visit NOT IN (SELECT visit FROM _absent)
    ) AS points,
    min(time) AS earliest, max(time) AS latest, max(visit) AS last_visit
FROM times WHERE run = getvariable('run');

-- The channels whose smooth map may be quoted, with the range of its depth.
CREATE TEMP VIEW _mapped_channels AS
SELECT channel, wavelength, low, high FROM channels JOIN _ranges USING (channel) WHERE quantity = 'depth'
ORDER BY channel;

-- The posterior mean of each such channel with a detected eclipse. Its last elements are the map's harmonics.
CREATE TEMP VIEW _smooth_means AS
SELECT channel, wavelength, list(value ORDER BY position) AS mean FROM arrays JOIN _mapped_channels USING (channel)
ANTI JOIN _undetected USING (channel) WHERE run = getvariable('run') AND model = 'smooth' AND name = 'best' GROUP BY ALL ORDER BY channel;

-- Until the pilot has fitted the stellar level, each visit is normalized by its median.
CREATE TEMP VIEW _uncalibrated_curve AS
SELECT d.visit, point, d.time, hours,
    24 * clock - arg_min(24 * clock - hours, _eclipsed_first(d.region, clock)) OVER () AS elapsed,
    flux / median(flux) OVER (PARTITION BY d.visit) AS flux, d.region, used, masked
FROM data d JOIN _times USING (point) WHERE flux IS NOT NULL ORDER BY point;

CREATE TEMP VIEW _grid_scores AS
SELECT *, delta_elpd / nullif(delta_se, 0) AS ratio, chi2 - free_chi2 AS positivity FROM scores WHERE in_grid;

-- Each grid model's elpd minus the highest grid model's, by region.
CREATE TEMP VIEW _region_gaps AS
SELECT model, region, lmax, n, elpd - max(elpd) OVER (PARTITION BY channel, region) AS behind, false AS weak
FROM regions SEMI JOIN (SELECT model FROM _fits WHERE whole) USING (model) ORDER BY lmax, n;

-- For exports, which must name the models that they compare.
CREATE TEMP VIEW _named_pair AS SELECT *, getvariable('a') AS a, getvariable('b') AS b FROM pair;

CREATE TEMP VIEW _named_drivers AS SELECT *, getvariable('a') AS a, getvariable('b') AS b FROM drivers;
