-- The migration from format 2 to format 3.

-- The points that their file's quality flags exclude. They are also `masked` in `times`.
CREATE TABLE flagged (run VARCHAR NOT NULL, point INTEGER);

-- The rows of `estimates` whose flux is not detected, each with its limit in the quantity's unit.
CREATE TABLE upper_limits (
    run VARCHAR NOT NULL, channel INTEGER, model VARCHAR, quantity VARCHAR, upper_limit DOUBLE
);

-- Every run that a study has opened. Replaces `studies`, which identified a study only by name.
-- `file` is `Selection.study_file`, and `latest` marks the run that the study opened last.
CREATE TABLE study_runs (run VARCHAR NOT NULL, study VARCHAR, file VARCHAR, latest BOOLEAN);
