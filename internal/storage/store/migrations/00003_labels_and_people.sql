-- +goose Up

-- What a company's webhook has yet to be told.
CREATE TABLE announcements (
    id       TEXT PRIMARY KEY,
    company  TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    due_at   BIGINT NOT NULL,
    body     TEXT NOT NULL
);
CREATE INDEX announcements_by_due ON announcements (due_at, company);
