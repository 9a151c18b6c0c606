//go:build unix

package host

import "syscall"

// detached gives the browser a session of its own, so that it outlives the service and its terminal.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func terminate(pid int) error { return syscall.Kill(pid, syscall.SIGTERM) }

// kill ends a browser that was launched detached, and its children.
func kill(pid int) error { return syscall.Kill(-pid, syscall.SIGKILL) }
