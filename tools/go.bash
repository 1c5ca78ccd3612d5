# shellcheck shell=bash
# Settings for Go in the tests and the lint. Most of their time goes to compiling the standard
# library, so they share one build of it without inlining, and the compiler collects garbage rarely.
export CGO_ENABLED=0 GOGC=off GOMEMLIMIT=600MiB
export GOFLAGS='-buildvcs=false -gcflags=all=-l -ldflags=-s'
