package main

// What only Go has, and the worker's protocol cannot say. ../programs_test.cpp runs it.

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"caslock"
)

func connect(t *testing.T) opened {
	expect(t, open(t.Name(), "30000", os.Getenv("DATABASE_URL")), nil)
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

	other := caslock.PostgreSQL
	if strings.HasPrefix(os.Getenv("DATABASE_URL"), "postgresql:") {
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
