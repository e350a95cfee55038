-- The base tables of format 1, which never change. Each later format adds to them in a file of its own.
-- There are no keys or indexes: rows arrive in order, so min-max statistics let a scan skip row groups.

CREATE TABLE eclmap (format INTEGER NOT NULL);

-- A run is one set of data and settings. `opened` is NULL for a run that exists only as a check's variant.
CREATE TABLE run_settings (
    run VARCHAR NOT NULL, study VARCHAR, study_text VARCHAR, settings VARCHAR, data_hash VARCHAR,
    version VARCHAR, remarks VARCHAR, lmax INTEGER, n INTEGER, created TIMESTAMP, opened TIMESTAMP
);
CREATE TABLE variants (run VARCHAR NOT NULL, kind VARCHAR, variant VARCHAR);

-- `clock` is days since the orbit's epoch, `hours` counts from the nearest mid-eclipse.
CREATE TABLE times (
    run VARCHAR NOT NULL, point INTEGER, visit INTEGER, time DOUBLE, clock DOUBLE, hours DOUBLE,
    exposure DOUBLE, region VARCHAR, masked BOOLEAN, observed BOOLEAN
);
CREATE TABLE samples (
    run VARCHAR NOT NULL, channel INTEGER, point INTEGER, flux DOUBLE, flux_err DOUBLE, used BOOLEAN
);
CREATE TABLE bands (run VARCHAR NOT NULL, channel INTEGER, wave_low DOUBLE, wave_high DOUBLE, points INTEGER);

-- A channel that cannot be fitted has a `reason` and a NULL `pilot`.
CREATE TABLE pilots (
    run VARCHAR NOT NULL, channel INTEGER, pilot VARCHAR, reason VARCHAR, names VARCHAR,
    sees_night BOOLEAN, star VARCHAR
);
CREATE TABLE calibrations (
    run VARCHAR NOT NULL, channel INTEGER, visit INTEGER, level DOUBLE, error_scale DOUBLE, ramp DOUBLE
);

-- `lmax` and `n` are NULL for a reference model, and `whole` is false if the model omits a component.
CREATE TABLE fits (
    run VARCHAR NOT NULL, channel INTEGER, model VARCHAR, lmax INTEGER, n INTEGER, whole BOOLEAN,
    status VARCHAR, reason VARCHAR, names VARCHAR, points INTEGER, elpd DOUBLE, elpd_se DOUBLE, p_loo DOUBLE,
    chi2 DOUBLE, free_chi2 DOUBLE, bic DOUBLE, max_k DOUBLE, refits INTEGER, ess DOUBLE, rhat DOUBLE,
    fit BIGINT
);
CREATE TABLE pointwise (
    run VARCHAR NOT NULL, channel INTEGER, model VARCHAR, point INTEGER,
    elpd DOUBLE NOT NULL USING COMPRESSION alprd, pareto_k FLOAT USING COMPRESSION uncompressed, refit BOOLEAN,
    planet FLOAT USING COMPRESSION uncompressed, residual FLOAT USING COMPRESSION uncompressed
);
CREATE TABLE estimates (
    run VARCHAR NOT NULL, channel INTEGER, model VARCHAR, position INTEGER, quantity VARCHAR,
    median DOUBLE, low DOUBLE, high DOUBLE, low95 DOUBLE, high95 DOUBLE
);

-- Arrays are stored one element per row: DuckDB would rewrite every earlier blob or list at each commit.
-- `model` is '' for the arrays of a channel's linear problem.
CREATE TABLE arrays (
    run VARCHAR NOT NULL, channel INTEGER, model VARCHAR, name VARCHAR, position INTEGER, value DOUBLE
);
-- Draws are most of the rows, so they reference their fit by an integer ID, which is much cheaper to write than text.
CREATE TABLE draws (
    fit BIGINT USING COMPRESSION rle, channel INTEGER USING COMPRESSION rle,
    position INTEGER USING COMPRESSION bitpacking, value FLOAT USING COMPRESSION uncompressed
);

-- Cached elpd differences from a complete grid's best model, which avoid a scan of `pointwise`.
CREATE TABLE gaps (
    run VARCHAR NOT NULL, channel INTEGER, model VARCHAR, best VARCHAR, delta_elpd DOUBLE, delta_se DOUBLE
);

-- Check results for one extent (`lmax`, `n`) of the grid. A result is `final` if no further fit could change it.
CREATE TABLE findings (
    run VARCHAR NOT NULL, channel INTEGER, lmax INTEGER, n INTEGER, position INTEGER, name VARCHAR,
    verdict VARCHAR, value DOUBLE, message VARCHAR, evidence VARCHAR, final BOOLEAN
);

CREATE TABLE marks (study VARCHAR NOT NULL, channel INTEGER, model VARCHAR, mark VARCHAR, note VARCHAR);
