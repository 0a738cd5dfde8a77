-- +goose Up
ALTER TABLE broker ADD COLUMN known_as TEXT NOT NULL DEFAULT ''; -- random; by it peers know this broker

-- How the jobs with a property have fared at a site, once one has failed.
CREATE TABLE trials (
    site     TEXT NOT NULL,
    property TEXT NOT NULL,
    record   TEXT NOT NULL,
    PRIMARY KEY (site, property)
);

-- The keys under which a peer may hand over no job: it has withdrawn them, or their jobs have been pruned.
CREATE TABLE handovers (
    owner           TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    pruned          BOOLEAN NOT NULL,
    PRIMARY KEY (owner, idempotency_key)
);
