-- The migration from format 1 to format 2. A store that is opened read-only gets these
-- as temporary tables, and its file is not modified.

-- `parent` is the model one step simpler, if there is one.
CREATE TABLE models (run VARCHAR NOT NULL, model VARCHAR, parent VARCHAR, has_map BOOLEAN);
INSERT INTO models
SELECT DISTINCT run, model, CASE WHEN whole THEN if(n = 1, 'uniform', 'L' || lmax || 'N' || (n - 1)) END,
    model NOT LIKE 'fourier%'
FROM fits;

-- Each study's latest run. Two studies with the same data and settings share one.
CREATE TABLE studies (run VARCHAR NOT NULL, study VARCHAR);
INSERT INTO studies SELECT arg_max(run, opened), study FROM run_settings WHERE opened IS NOT NULL GROUP BY study;

-- A row for each of `pilots.names`, in order. A `visit` means that its column spans only that visit's points.
CREATE TABLE parameters (
    run VARCHAR NOT NULL, channel INTEGER, position INTEGER, block VARCHAR, role VARCHAR, visit INTEGER
);
INSERT INTO parameters
SELECT run, channel, position - 1, role, role, NULL FROM (
    SELECT *, CASE WHEN name = 's_corr' THEN 'level' WHEN starts_with(name, 'delta_') THEN 'orbit'
        ELSE 'systematics' END AS role
    FROM pilots, unnest(regexp_extract_all(names, '"((?:[^"\\]|\\.)*)"', 1)) WITH ORDINALITY AS _(name, position)
);

-- The pilot's nuisance parameters. A run of format 1 had another pilot, and has no rows in these.
CREATE TABLE terms (
    run VARCHAR NOT NULL, channel INTEGER, position INTEGER, visit INTEGER, term VARCHAR, stated BOOLEAN,
    probability DOUBLE, median DOUBLE, low DOUBLE, high DOUBLE, unit VARCHAR
);
CREATE TABLE orbit_values (
    run VARCHAR NOT NULL, channel INTEGER, position INTEGER, name VARCHAR, source VARCHAR,
    median DOUBLE, low DOUBLE, high DOUBLE
);
CREATE TABLE budget_lines (
    run VARCHAR NOT NULL, channel INTEGER, position INTEGER, quantity VARCHAR, known VARCHAR, half_width DOUBLE
);
CREATE TABLE clipped (run VARCHAR NOT NULL, channel INTEGER, point INTEGER);
-- The checks of the data, which unlike `findings` hold for any extent of the grid.
CREATE TABLE data_findings (
    run VARCHAR NOT NULL, channel INTEGER, position INTEGER, name VARCHAR,
    verdict VARCHAR, value DOUBLE, message VARCHAR, evidence VARCHAR
);

-- A run's latest division of the dayside: into `asked` zones, when `pilots` of its channels had a pilot.
CREATE TABLE zonings (run VARCHAR NOT NULL, asked INTEGER, pilots INTEGER, brightness_p DOUBLE, shape_p DOUBLE);
CREATE TABLE zone_cells (run VARCHAR NOT NULL, lon DOUBLE, lat DOUBLE, zone INTEGER, agreement DOUBLE);
CREATE TABLE zone_values (
    run VARCHAR NOT NULL, channel INTEGER, zone INTEGER, brightness DOUBLE, brightness_low DOUBLE,
    brightness_high DOUBLE, temperature DOUBLE, temperature_low DOUBLE, temperature_high DOUBLE
);

-- A column for each further chain, since the write time is proportional to the row count. Format 1 has all four in `value`.
ALTER TABLE draws ADD COLUMN value1 FLOAT USING COMPRESSION uncompressed;
ALTER TABLE draws ADD COLUMN value2 FLOAT USING COMPRESSION uncompressed;
ALTER TABLE draws ADD COLUMN value3 FLOAT USING COMPRESSION uncompressed;
