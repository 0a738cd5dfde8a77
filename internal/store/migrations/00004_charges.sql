-- +goose Up
-- The ledger. Its rows are never changed or pruned, so they refer to no other table.
CREATE TABLE charges (
    at           BIGINT NOT NULL, -- Unix time, in milliseconds
    owner        TEXT NOT NULL,
    site         TEXT NOT NULL,   -- empty for a penalty that Berth owes
    queue        TEXT NOT NULL,
    slot         BIGINT NOT NULL,
    bid          BIGINT NOT NULL,
    used_core_ms BIGINT NOT NULL,
    used_gpu_ms  BIGINT NOT NULL,
    idle_core_ms BIGINT NOT NULL,
    idle_gpu_ms  BIGINT NOT NULL,
    cost         BIGINT NOT NULL, -- in millionths, as is the penalty
    penalty      BIGINT NOT NULL,
    breach       TEXT NOT NULL
);
CREATE INDEX charges_by_time ON charges (at);
