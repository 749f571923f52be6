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

-- What an agent's calls have marked it with. Times are Unix nanoseconds.
CREATE TABLE labels (
    company     TEXT NOT NULL,
    agent_id    TEXT NOT NULL,
    session_id  TEXT NOT NULL, -- empty unless the label ends with a session
    label       TEXT NOT NULL,
    observed    BIGINT NOT NULL, -- 1 where an observing policy set it
    decision_id TEXT NOT NULL,
    tool        TEXT NOT NULL,
    set_at      BIGINT NOT NULL,
    expires_at  BIGINT NOT NULL, -- 0 for never
    PRIMARY KEY (company, agent_id, session_id, label, observed)
);
