//go:build !linux

package caslock

import "time"

var start = time.Now()

func now() time.Duration { return time.Since(start) }
