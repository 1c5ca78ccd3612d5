-- Times are microseconds since the epoch, by the database's clock.
CREATE TABLE IF NOT EXISTS "caslock_locks" (
    name         text COLLATE "C" PRIMARY KEY,
    version      bigint NOT NULL,
    owner        text   NOT NULL DEFAULT '',
    gmt_modified bigint NOT NULL,
    state        text   NOT NULL DEFAULT 'free',
    grant_id     text   NOT NULL DEFAULT '',
    token        bigint NOT NULL DEFAULT 0,
    acquired_at  bigint NOT NULL DEFAULT 0,
    expires_at   bigint NOT NULL DEFAULT 0,
    hold_until   bigint NOT NULL DEFAULT 0,
    note         text   NOT NULL DEFAULT '',
    claims       text   NOT NULL DEFAULT '',
    claims_until bigint NOT NULL DEFAULT 0,
    yield_until  bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 70, toast_tuple_target = 8160);

-- Finds the rows that have waiters, for deadlock detection.
CREATE INDEX IF NOT EXISTS "caslock_locks_claimed" ON "caslock_locks" (claims_until)
    WHERE claims_until > 0;

CREATE TABLE IF NOT EXISTS "caslock_locks_meta" (
    id     integer PRIMARY KEY,
    format integer NOT NULL
);

INSERT INTO "caslock_locks_meta" (id, format) VALUES (1, 1) ON CONFLICT DO NOTHING;

-- One row for each holder and waiter.
CREATE OR REPLACE VIEW "caslock_locks_view" AS
SELECT name, owner, mode,
       CASE WHEN state = 'free' THEN 'min-hold'
            WHEN state <> 'revoked' AND expires_at <= now THEN 'expired'
            ELSE state END AS state,
       NULLIF(token, 0) AS token,
       to_timestamp(since / 1e6) AS since,
       to_timestamp(NULLIF(expires_at, 0) / 1e6) AS expires_at,
       (now - since) * interval '1 microsecond' AS age,
       GREATEST(expires_at - now, 0) * interval '1 microsecond' AS time_left,
       note
FROM (SELECT name, owner, 'exclusive' AS mode, state, token, acquired_at AS since, expires_at, note
      FROM "caslock_locks"
      UNION ALL
      SELECT name, c.o, CASE WHEN c.l IS NULL THEN 'exclusive' ELSE 'shared' END,
             COALESCE(c.s, 'waiting'), c.t, c.a, c.e, COALESCE(c.n, '')
      FROM "caslock_locks",
           json_to_recordset(CASE WHEN claims LIKE '[{"i":"%}]' THEN claims::json END)
               AS c(o text, l bigint, s text, t bigint, a bigint, e bigint, n text)
      WHERE claims_until > 0) AS holds,
     (SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint AS now) AS clock
WHERE state NOT IN ('free', 'waiting') OR expires_at > now;

-- The runs of each name that records them. Locks do not need it.
CREATE TABLE IF NOT EXISTS "caslock_locks_runs" (
    name       text COLLATE "C" NOT NULL,
    token      bigint  NOT NULL,
    owner      text    NOT NULL,
    lease      bigint  NOT NULL,
    started_at bigint  NOT NULL,
    ended_at   bigint  NOT NULL,
    outcome    text    NOT NULL,
    exit_code  integer NOT NULL,
    reason     text    NOT NULL DEFAULT '',
    revoked_by text    NOT NULL DEFAULT '',
    PRIMARY KEY (name, token)
);
