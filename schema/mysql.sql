-- Times are microseconds since the epoch, by the database's clock.
-- Text is binary UTF-8, since text collations merge names that differ.
CREATE TABLE IF NOT EXISTS `caslock_locks` (
    name         VARBINARY(1024) NOT NULL PRIMARY KEY,
    version      BIGINT          NOT NULL,
    owner        VARBINARY(255)  NOT NULL DEFAULT '',
    gmt_modified BIGINT          NOT NULL,
    state        VARBINARY(16)   NOT NULL DEFAULT 'free',
    grant_id     VARBINARY(32)   NOT NULL DEFAULT '',
    token        BIGINT          NOT NULL DEFAULT 0,
    acquired_at  BIGINT          NOT NULL DEFAULT 0,
    expires_at   BIGINT          NOT NULL DEFAULT 0,
    hold_until   BIGINT          NOT NULL DEFAULT 0,
    note         VARBINARY(1024) NOT NULL DEFAULT '',
    claims       MEDIUMBLOB      NOT NULL DEFAULT (''),
    claims_until BIGINT          NOT NULL DEFAULT 0,
    yield_until  BIGINT          NOT NULL DEFAULT 0,
    -- Finds the rows that have waiters, for deadlock detection.
    KEY claimed (claims_until)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS `caslock_locks_meta` (
    id     INT PRIMARY KEY,
    format INT NOT NULL
) ENGINE = InnoDB;

INSERT INTO `caslock_locks_meta` (id, format) VALUES (1, 1) ON DUPLICATE KEY UPDATE id = id;

-- One row for each holder and waiter. Age and time left are seconds.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW `caslock_locks_view` AS
SELECT CONVERT(name USING utf8mb4) AS name, CONVERT(owner USING utf8mb4) AS owner, mode,
       CASE WHEN state = 'free' THEN 'min-hold'
            WHEN state <> 'revoked' AND expires_at <= now THEN 'expired'
            ELSE CONVERT(state USING utf8mb4) END AS state,
       token,
       DATE_FORMAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL since MICROSECOND,
                   '%Y-%m-%dT%T.%fZ') AS since,
       DATE_FORMAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL NULLIF(expires_at, 0) MICROSECOND,
                   '%Y-%m-%dT%T.%fZ') AS expires_at,
       ROUND((now - since) / 1000000, 3) AS age,
       ROUND(GREATEST(expires_at - now, 0) / 1000000, 3) AS time_left,
       CONVERT(note USING utf8mb4) AS note
FROM (SELECT name, owner, 'exclusive' AS mode, state, token, acquired_at AS since, expires_at, note
      FROM `caslock_locks`
      UNION ALL
      SELECT name, CAST(c.o AS BINARY), IF(c.l IS NULL, 'exclusive', 'shared'),
             CAST(COALESCE(c.s, 'waiting') AS BINARY), c.t, c.a, c.e,
             CAST(COALESCE(c.n, '') AS BINARY)
      FROM `caslock_locks`,
           JSON_TABLE(IF(JSON_VALID(CONVERT(claims USING utf8mb4)),
                         CONVERT(claims USING utf8mb4), '[]'), '$[*]' COLUMNS (
               o VARCHAR(255) CHARACTER SET utf8mb4 PATH '$.o', l BIGINT PATH '$.l',
               s VARCHAR(16) CHARACTER SET utf8mb4 PATH '$.s', t BIGINT PATH '$.t',
               a BIGINT PATH '$.a', e BIGINT PATH '$.e',
               n VARCHAR(1024) CHARACTER SET utf8mb4 PATH '$.n')) AS c
      WHERE claims_until > 0) AS holds,
     (SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6)) AS now) AS clock
WHERE state NOT IN ('free', 'waiting') OR expires_at > now;

-- The runs of each name that records them. Locks do not need it.
CREATE TABLE IF NOT EXISTS `caslock_locks_runs` (
    name       VARBINARY(1024) NOT NULL,
    token      BIGINT          NOT NULL,
    owner      VARBINARY(255)  NOT NULL,
    lease      BIGINT          NOT NULL,
    started_at BIGINT          NOT NULL,
    ended_at   BIGINT          NOT NULL,
    outcome    VARBINARY(16)   NOT NULL,
    exit_code  INT             NOT NULL,
    reason     VARBINARY(2048) NOT NULL DEFAULT '',
    revoked_by VARBINARY(255)  NOT NULL DEFAULT '',
    PRIMARY KEY (name, token)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;
