-- Times are microseconds since the epoch, by the host's clock.
CREATE TABLE IF NOT EXISTS "caslock_locks" (
    name         TEXT   NOT NULL PRIMARY KEY,
    version      BIGINT NOT NULL,
    owner        TEXT   NOT NULL DEFAULT '',
    gmt_modified BIGINT NOT NULL,
    state        TEXT   NOT NULL DEFAULT 'free',
    grant_id     TEXT   NOT NULL DEFAULT '',
    token        BIGINT NOT NULL DEFAULT 0,
    acquired_at  BIGINT NOT NULL DEFAULT 0,
    expires_at   BIGINT NOT NULL DEFAULT 0,
    hold_until   BIGINT NOT NULL DEFAULT 0,
    note         TEXT   NOT NULL DEFAULT '',
    claims       TEXT   NOT NULL DEFAULT '',
    claims_until BIGINT NOT NULL DEFAULT 0,
    yield_until  BIGINT NOT NULL DEFAULT 0
) WITHOUT ROWID;

-- Finds the rows that have waiters, for deadlock detection.
CREATE INDEX IF NOT EXISTS "caslock_locks_claimed" ON "caslock_locks" (claims_until)
    WHERE claims_until > 0;

CREATE TABLE IF NOT EXISTS "caslock_locks_meta" (
    id     INTEGER PRIMARY KEY,
    format INTEGER NOT NULL
);

INSERT INTO "caslock_locks_meta" (id, format) VALUES (1, 1) ON CONFLICT DO NOTHING;

-- One row for each holder and waiter. Age and time left are seconds.
CREATE VIEW IF NOT EXISTS "caslock_locks_view" AS
SELECT name, owner, mode,
       CASE WHEN state = 'free' THEN 'min-hold'
            WHEN state <> 'revoked' AND expires_at <= now THEN 'expired'
            ELSE state END AS state,
       token,
       strftime('%Y-%m-%dT%H:%M:%fZ', since / 1e6, 'unixepoch') AS since,
       strftime('%Y-%m-%dT%H:%M:%fZ', NULLIF(expires_at, 0) / 1e6, 'unixepoch') AS expires_at,
       round((now - since) / 1e6, 3) AS age,
       round(max(expires_at - now, 0) / 1e6, 3) AS time_left,
       note
FROM (SELECT name, owner, 'exclusive' AS mode, state, token, acquired_at AS since, expires_at, note
      FROM "caslock_locks"
      UNION ALL
      SELECT name, json_extract(c.value, '$.o'),
             CASE WHEN json_extract(c.value, '$.l') IS NULL THEN 'exclusive' ELSE 'shared' END,
             COALESCE(json_extract(c.value, '$.s'), 'waiting'), json_extract(c.value, '$.t'),
             json_extract(c.value, '$.a'), json_extract(c.value, '$.e'),
             COALESCE(json_extract(c.value, '$.n'), '')
      FROM "caslock_locks", json_each(CASE WHEN json_valid(claims) THEN claims END) AS c
      WHERE claims_until > 0 AND c.type = 'object') AS holds,
     (SELECT CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000 AS now)
WHERE state NOT IN ('free', 'waiting') OR expires_at > now;

-- The runs of each name that records them. Locks do not need it.
CREATE TABLE IF NOT EXISTS "caslock_locks_runs" (
    name       TEXT    NOT NULL,
    token      BIGINT  NOT NULL,
    owner      TEXT    NOT NULL,
    lease      BIGINT  NOT NULL,
    started_at BIGINT  NOT NULL,
    ended_at   BIGINT  NOT NULL,
    outcome    TEXT    NOT NULL,
    exit_code  INTEGER NOT NULL,
    reason     TEXT    NOT NULL DEFAULT '',
    revoked_by TEXT    NOT NULL DEFAULT '',
    PRIMARY KEY (name, token)
) WITHOUT ROWID;
