// Package caslock takes named, exclusive locks in PostgreSQL, MySQL or MariaDB, through the
// application's own *sql.DB. The database needs the routines of `caslock init --sql-leases`.
//
// A lock is a lease that is renewed in the background. It keeps no connection busy, and it excludes
// the holders of every other caslock client.
package caslock

import (
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

// Client takes locks. It is safe for concurrent use, and needs no closing.
type Client struct {
	db       *sql.DB
	dialect  Dialect
	timeout  time.Duration
	owner    string      // Empty for a new one in each acquisition.
	tag      string      // Begins each id, so that the database drops a dead client's waiters together.
	answered atomic.Bool // Whether the database has ever answered.
	waiters  waiters
}

// ClientOption is an option of New.
type ClientOption func(*Client)

// Timeout is the longest wait for one answer from the database, including the wait for a
// connection. The default is 5 s.
func Timeout(timeout time.Duration) ClientOption {
	return func(c *Client) { c.timeout = timeout }
}

// Owner is how `caslock status` shows this client. The default is "host:pid:id", with a new id
// for each acquisition.
func Owner(owner string) ClientOption {
	return func(c *Client) { c.owner = owner }
}

// New makes a client. It does not connect.
func New(db *sql.DB, dialect Dialect, options ...ClientOption) *Client {
	c := &Client{db: db, dialect: dialect, timeout: defaultTimeout, tag: randomText(8)}
	for _, option := range options {
		option(c)
	}
	return c
}

var process = func() string {
	host, err := os.Hostname()
	if err != nil {
		host = "unknown"
	}
	return fmt.Sprintf("%s:%d", host, os.Getpid())
}()

func (c *Client) newOwner() string {
	if c.owner != "" {
		return c.owner
	}
	const fifteenDigits = 100_000_000_000_000
	id := fifteenDigits + binary.BigEndian.Uint64(randomBytes(8))%(9*fifteenDigits)
	return fmt.Sprintf("%s:%d", process, id)
}

func (c *Client) newID() string { return c.tag + "|" + randomText(16) }

func randomText(bytes int) string { return hex.EncodeToString(randomBytes(bytes)) }

func randomBytes(count int) []byte {
	bytes := make([]byte, count)
	if _, err := rand.Read(bytes); err != nil {
		panic(err) // Two holders with one id would both be granted the lock.
	}
	return bytes
}
