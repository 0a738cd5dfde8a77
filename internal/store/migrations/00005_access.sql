-- +goose Up
-- Times are Unix times, in milliseconds.
CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE, -- SHA-256 of the secret, which is kept nowhere
    owner      TEXT NOT NULL,
    role       TEXT NOT NULL,
    parent     TEXT NOT NULL,        -- the token with which its owner made it, if any
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked_at BIGINT NOT NULL       -- 0 if it is not
);
CREATE INDEX tokens_by_owner ON tokens (owner);

CREATE TABLE audit (
    at      BIGINT NOT NULL, -- in microseconds
    owner   TEXT NOT NULL,   -- empty for a stranger
    record  TEXT NOT NULL
);
CREATE INDEX audit_by_time ON audit (at);
