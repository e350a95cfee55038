-- The migration from format 3 to format 4.

-- Each visit's own values. A run of an earlier format has no rows.
CREATE TABLE visit_values (
    run VARCHAR NOT NULL, channel INTEGER, position INTEGER, visit INTEGER, quantity VARCHAR,
    median DOUBLE, low DOUBLE, high DOUBLE
);
