-- Each record is JSON, as package model tags it. A field has a column of its own only when a query
-- needs it.

-- +goose Up
CREATE TABLE broker (
    only_row   INTEGER PRIMARY KEY CHECK (only_row = 1),
    epoch      BIGINT NOT NULL, -- counts leaders; only the latest may commit
    commits    BIGINT NOT NULL,
    last_job   BIGINT NOT NULL,
    last_slot  BIGINT NOT NULL,
    last_bid   BIGINT NOT NULL,
    last_grant BIGINT NOT NULL
);
INSERT INTO broker VALUES (1, 0, 0, 0, 0, 0, 0);

CREATE TABLE jobs (
    id              INTEGER PRIMARY KEY,
    owner           TEXT NOT NULL,
    idempotency_key TEXT,
    slot            BIGINT NOT NULL,
    holder          BOOLEAN NOT NULL, -- it holds a part of a booked slot, and is no job of the user's
    parent          BIGINT NOT NULL,  -- the array that it is a child of, or 0
    state           TEXT NOT NULL,
    settled         BOOLEAN NOT NULL,
    record          TEXT NOT NULL
);
CREATE UNIQUE INDEX jobs_by_key ON jobs (owner, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX jobs_by_slot ON jobs (slot);
CREATE INDEX jobs_holders ON jobs (slot) WHERE holder;
CREATE INDEX jobs_by_parent ON jobs (parent) WHERE parent != 0;
CREATE INDEX jobs_unsettled ON jobs (id) WHERE NOT settled;

-- Specs are large and never change, so they are not rewritten along with their jobs.
CREATE TABLE specs (
    job    INTEGER PRIMARY KEY REFERENCES jobs,
    record TEXT NOT NULL
);

CREATE TABLE slots (
    id     INTEGER PRIMARY KEY,
    owner  TEXT NOT NULL,
    booked BOOLEAN NOT NULL,
    timed  BOOLEAN NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX slots_booked ON slots (id) WHERE booked;
CREATE INDEX slots_timed ON slots (id) WHERE timed;

CREATE TABLE bids (
    id     INTEGER PRIMARY KEY,
    owner  TEXT NOT NULL,
    job    BIGINT REFERENCES jobs,
    record TEXT NOT NULL
);
CREATE INDEX bids_by_job ON bids (job);

CREATE TABLE grants (
    id     INTEGER PRIMARY KEY,
    owner  TEXT NOT NULL,
    job    BIGINT REFERENCES jobs,
    record TEXT NOT NULL
);
CREATE INDEX grants_by_job ON grants (job);

-- The results of an array's tasks, in the order in which they arrived. A batch lies within its positions.
CREATE TABLE batches (
    id         INTEGER PRIMARY KEY,
    job        BIGINT REFERENCES jobs,
    first_task BIGINT NOT NULL,
    last_task  BIGINT NOT NULL,
    record     TEXT NOT NULL
);
CREATE INDEX batches_by_job ON batches (job, id, first_task, last_task);

-- Events are committed with the changes that they tell of, in order.
CREATE TABLE events (
    id     INTEGER PRIMARY KEY AUTOINCREMENT, -- those who follow them go by it, so it is never used again
    owner  TEXT NOT NULL,
    job    BIGINT REFERENCES jobs,
    record TEXT NOT NULL
);
CREATE INDEX events_by_job ON events (job);

-- The settings that each site last had, to see its bids out if it leaves config.yaml.
CREATE TABLE sites (
    name   TEXT PRIMARY KEY,
    epoch  BIGINT NOT NULL, -- the latest in which it was in config.yaml
    record TEXT NOT NULL
);

-- What has been learnt of each site's waits, as package forecast saves it.
CREATE TABLE forecasters (
    site     TEXT PRIMARY KEY,
    saved_at BIGINT NOT NULL, -- Unix time
    state    BLOB NOT NULL
);
