-- +goose Up
-- Times are Unix times, in milliseconds.

-- Which of several servers leads. It is apart from the table broker, so that no commit holds up a renewal.
CREATE TABLE lease (
    only_row   INTEGER PRIMARY KEY CHECK (only_row = 1),
    holder     TEXT NOT NULL,
    url        TEXT NOT NULL,
    pin        TEXT NOT NULL,
    expires_at BIGINT NOT NULL -- on the database's clock
);
INSERT INTO lease VALUES (1, '', '', '', 0);
ALTER TABLE broker ADD COLUMN holder TEXT NOT NULL DEFAULT '';           -- as in lease; only it may write
ALTER TABLE broker ADD COLUMN restored BOOLEAN NOT NULL DEFAULT FALSE; -- from a backup, until the next commit

ALTER TABLE charges ADD COLUMN project TEXT NOT NULL DEFAULT '';

CREATE TABLE credentials (
    owner  TEXT NOT NULL,
    site   TEXT NOT NULL,
    name   TEXT NOT NULL,
    record TEXT NOT NULL, -- its secret is sealed with a key that is not in the database
    PRIMARY KEY (owner, site, name)
);

-- Notifications that have yet to be delivered. They are committed with the events that they tell of.
CREATE TABLE outbox (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    sender TEXT NOT NULL, -- the user who asked for it; empty if the settings did
    target TEXT NOT NULL,
    due_at BIGINT NOT NULL,
    tries  BIGINT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX outbox_by_lane ON outbox (sender, target, due_at, id);
