package main

// What only Go has, and the worker's protocol cannot say. ../programs_test.cpp runs it.

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"caslock"
)

var address = os.Getenv("DATABASE_URL")

func dialect() caslock.Dialect {
	if strings.HasPrefix(address, "postgresql:") {
		return caslock.PostgreSQL
	}
	return caslock.MySQL
}

func connect(t *testing.T) opened { return connectTo(t, address) }

func connectTo(t *testing.T, address string) opened {
	expect(t, open(t.Name(), "30000", address), nil)
	o := find[opened](&clients, t.Name())
	t.Cleanup(func() { o.db.Close() })
	return o
}

func expect(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
}

func expectWords(t *testing.T, err, kind error, words string) {
	t.Helper()
	if expect(t, err, kind); !strings.Contains(err.Error(), words) {
		t.Fatalf("%q lacks %q", err, words)
	}
}

// command runs the caslock of the build folder that this program is in.
func command(t *testing.T, args ...string) {
	t.Helper()
	self, err := os.Executable()
	expect(t, err, nil)
	args = append([]string{"--db", address, "--db-timeout", "30s"}, args...)
	if out, err := exec.Command(filepath.Join(self, "../../../bin/caslock"), args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestAContextEndsAWaitButNotAHold(t *testing.T) {
	client := connect(t).client
	ctx, cancel := context.WithCancel(context.Background())
	lock, err := client.Acquire(ctx, t.Name())
	expect(t, err, nil)
	cancel()
	_, err = client.Acquire(ctx, t.Name())
	expect(t, err, context.Canceled)
	ctx, cancel = context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	_, err = client.Acquire(ctx, t.Name())
	expect(t, err, context.DeadlineExceeded)

	expect(t, lock.Context().Err(), nil)
	expect(t, lock.Release(), nil)
	expect(t, lock.Context().Err(), context.Canceled)
	expect(t, lock.Err(), nil)
}

func TestMistakesAreInvalid(t *testing.T) {
	o, ctx := connect(t), context.Background()
	_, err := o.client.TryAcquire(ctx, "\xff")
	expect(t, err, caslock.ErrInvalid)

	_, err = o.client.TryAcquire(ctx, t.Name(), caslock.Lease(30))
	expectWords(t, err, caslock.ErrInvalid, "not 30ns")

	other := caslock.PostgreSQL
	if dialect() == other {
		other = caslock.MySQL
	}
	_, err = caslock.New(o.db, other).TryAcquire(ctx, t.Name())
	expect(t, err, caslock.ErrInvalid)

	lock, err := o.client.Acquire(ctx, t.Name())
	expect(t, err, nil)
	tx, err := o.db.Begin()
	expect(t, err, nil)
	expect(t, tx.Commit(), nil)
	expect(t, lock.Fence(ctx, tx), caslock.ErrInvalid)
	expect(t, o.db.Close(), nil)
	expect(t, lock.Release(), caslock.ErrInvalid)
}

func TestATransactionThatWasLeftInThePoolGetsNoGrant(t *testing.T) {
	o, ctx := connect(t), context.Background()
	o.db.SetMaxOpenConns(1)
	_, err := o.db.Exec("BEGIN")
	expect(t, err, nil)
	lock, err := o.client.Acquire(ctx, t.Name())
	expect(t, err, nil)
	_, err = o.db.Exec("ROLLBACK")
	expect(t, err, nil)
	_, err = o.client.TryAcquire(ctx, t.Name())
	expect(t, err, caslock.ErrBusy)
	expect(t, lock.Release(), nil)
}

func TestAFullPoolIsAnOutageAndNotTheCallersDeadline(t *testing.T) {
	o := connect(t)
	o.db.SetMaxOpenConns(1)
	only, err := o.db.Conn(context.Background())
	expect(t, err, nil)
	defer only.Close()
	_, err = caslock.New(o.db, caslock.PostgreSQL, caslock.Timeout(200*time.Millisecond)).
		TryAcquire(context.Background(), t.Name())
	expect(t, err, caslock.ErrUnavailable)
	if errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
}

func TestTheFenceOfATransactionThatALossEndedReturnsTheLoss(t *testing.T) {
	o, ctx := connect(t), context.Background()
	lock, err := o.client.Acquire(ctx, t.Name())
	expect(t, err, nil)
	tx, err := o.db.BeginTx(lock.Context(), nil)
	expect(t, err, nil)
	command(t, "revoke", t.Name())
	expect(t, lock.KeepFor(0), caslock.ErrLost) // Sooner than the next renewal.
	_ = tx.Rollback()                           // database/sql does so too, but in the background.
	_, err = tx.Exec("SELECT 1")
	expect(t, err, sql.ErrTxDone)
	expect(t, lock.Fence(ctx, tx), caslock.ErrLost)
	expect(t, lock.Release(), caslock.ErrLost)
	expect(t, lock.Release(), nil)
}

func TestASecondReleaseWaitsForTheFirst(t *testing.T) {
	o, ctx := connect(t), context.Background()
	lock, err := caslock.New(o.db, dialect(), caslock.Timeout(2*time.Second)).
		Acquire(ctx, t.Name(), caslock.Lease(5*time.Minute))
	expect(t, err, nil)
	o.db.SetMaxOpenConns(1)
	only, err := o.db.Conn(ctx)
	expect(t, err, nil)
	expect(t, lock.Release(), caslock.ErrUnavailable)
	expectWords(t, lock.Release(), caslock.ErrUnavailable, "pool")
	expect(t, only.Close(), nil)
	for tries := 0; lock.Release() != nil; tries++ {
		if tries == 15 {
			t.Fatal("the release is never confirmed")
		}
	}
	lock, err = o.client.TryAcquire(ctx, t.Name())
	expect(t, err, nil)
	expect(t, lock.Release(), nil)
}

func TestMissingRoutinesNameWhereTheyAreSought(t *testing.T) {
	bare, err := url.Parse(address)
	expect(t, err, nil)
	words := "?search_path="
	if bare.Path = "/postgres"; dialect() == caslock.MySQL {
		bare.Path, words = "/mysql", "default database"
	}
	_, err = connectTo(t, bare.String()).client.TryAcquire(context.Background(), t.Name())
	expectWords(t, err, caslock.ErrTable, words)
}

func TestAWaiterOutlastsAnUpgradeOfTheRoutines(t *testing.T) {
	if dialect() != caslock.MySQL {
		t.Skip("only MySQL drops a routine to replace it")
	}
	o, ctx := connect(t), context.Background()
	holder, err := o.client.TryAcquire(ctx, t.Name())
	expect(t, err, nil)
	_, err = o.db.Exec("DROP PROCEDURE caslock_acquire")
	expect(t, err, nil)
	waited := make(chan error, 1)
	go func() {
		lock, err := o.client.Acquire(ctx, t.Name())
		if err == nil {
			err = lock.Release()
		}
		waited <- err
	}()
	// This wait retries for over 1 s, in which the other meets the same error.
	_, meanwhile := o.client.TryAcquire(ctx, t.Name(), caslock.Wait(200*time.Millisecond))
	command(t, "init", "--sql-leases")
	expectWords(t, meanwhile, caslock.ErrUnavailable, "1305")
	expect(t, holder.Release(), nil)
	expect(t, <-waited, nil)
}
