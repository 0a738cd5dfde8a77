-- +goose Up
ALTER TABLE jobs ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN pool TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN site TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN submitted_at BIGINT NOT NULL DEFAULT 0; -- Unix time, in milliseconds
UPDATE jobs SET
    name = (SELECT record ->> 'name' FROM specs WHERE job = id),
    pool = (SELECT COALESCE(record ->> 'pool', '') FROM specs WHERE job = id),
    site = COALESCE(record ->> 'site', ''),
    submitted_at = CAST(unixepoch(record ->> 'submitted_at', 'subsec') * 1000 AS BIGINT);

-- It has all that a list is filtered by, so that a search reads no records.
CREATE INDEX jobs_listed ON jobs (owner, id, state, name, pool, site, submitted_at, holder, parent) WHERE NOT holder AND parent = 0;
