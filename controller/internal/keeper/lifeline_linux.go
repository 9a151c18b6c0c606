package keeper

import (
	"errors"

	"golang.org/x/sys/unix"
)

// killGroupAtExit has the kernel kill a process group when this process ends, however it does. Each end of a pipe is
// set to signal the group when the other end closes.
func killGroupAtExit(leader int) (cancel func(), err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	set := func(command, value int) (err error) {
		for _, end := range ends {
			_, failed := unix.FcntlInt(uintptr(end), command, value)
			err = errors.Join(err, failed)
		}
		return err
	}
	cancel = func() {
		_ = set(unix.F_SETFL, 0) // It cannot fail on an open pipe.
		unix.Close(ends[0])
		unix.Close(ends[1])
	}
	if err := errors.Join(set(unix.F_SETOWN, -leader), set(unix.F_SETSIG, int(unix.SIGKILL)), set(unix.F_SETFL, unix.O_ASYNC)); err != nil {
		cancel()
		return nil, err
	}
	return cancel, nil
}
