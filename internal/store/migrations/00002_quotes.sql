-- +goose Up
CREATE TABLE quotes (
    id         INTEGER PRIMARY KEY,
    owner      TEXT NOT NULL,
    expires_at BIGINT NOT NULL, -- Unix time
    record     TEXT NOT NULL
);

ALTER TABLE slots ADD COLUMN state TEXT NOT NULL DEFAULT '';
UPDATE slots SET state = record ->> 'state' WHERE booked;
