package service

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps a console's closing and Ctrl-C from the service.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}
