package caslock

import (
	"syscall"
	"time"
	"unsafe"
)

// now reads CLOCK_BOOTTIME. A lease runs on during a suspend, which Go's own clock leaves out.
func now() time.Duration {
	const clockBoottime = 7
	var t syscall.Timespec
	_, _, errno := syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockBoottime, uintptr(unsafe.Pointer(&t)), 0)
	if errno != 0 {
		panic(errno)
	}
	return time.Duration(t.Nano())
}
