-- +goose Up
-- For counting jobs, and for listing those in a rare state.
CREATE INDEX jobs_by_state ON jobs (owner, state, id, holder, parent) WHERE NOT holder AND parent = 0;
