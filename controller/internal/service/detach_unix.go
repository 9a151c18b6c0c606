//go:build unix

package service

import "syscall"

// detached keeps a terminal's hang-up and Ctrl-C from the service.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
