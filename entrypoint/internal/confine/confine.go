//go:build linux

// Package confine runs a program in a user and a network namespace of its own, with no capability and no way out.
//
// The network namespace leads nowhere. The user namespace makes that final, and the kernel lets no process in it trace
// one outside, or open its environment, memory, descriptors or namespaces, although they have the same user. Files
// keep their owners.
//
// The running program is started again in the new namespaces, sets them up in [Enter], and becomes the confined one.
package confine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Subcommand is the first argument with which the running program must call [Enter].
const Subcommand = "confine"

// Wrap returns the command line that runs argv confined, and adds the namespaces to attributes. With a proxyPort other
// than zero the program gets a [Network], and descriptor 3 must be the other end of that one's handover.
func Wrap(argv []string, proxyPort int, attributes *syscall.SysProcAttr) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNET
	// These hold in the new namespaces only. With the first, the child maps its own user: we cannot, because until it
	// has called exec its files in /proc are as closed as ours.
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	return append([]string{self, Subcommand, strconv.Itoa(os.Getuid()), strconv.Itoa(os.Getgid()), strconv.Itoa(proxyPort)}, argv...), nil
}

// Enter takes the arguments that follow [Subcommand]. It returns only if the program has not been started.
func Enter(args []string) error {
	if len(args) < 4 {
		return errors.New("only the entrypoint runs this subcommand")
	}
	uid, gid, argv := args[0], args[1], args[3:]
	proxyPort, err := strconv.Atoi(args[2])
	if err != nil {
		return err
	}
	if err := keepIdentity(uid, gid); err != nil {
		return fmt.Errorf("map the user in a new user namespace: %w", err)
	}
	if proxyPort != 0 {
		if err := raiseLinks(); err != nil {
			return err
		}
		if err := handOver(proxyPort); err != nil {
			return fmt.Errorf("hand the new network's sockets out: %w", err)
		}
	}
	// Capabilities belong to a thread, and exec takes those of the one that calls it.
	runtime.LockOSThread()
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("drop the capabilities: %w", err)
	}
	return fmt.Errorf("run %s: %w", argv[0], syscall.Exec(argv[0], argv, os.Environ()))
}

// keepIdentity gives the user and the group the numbers that they have outside.
func keepIdentity(uid, gid string) error {
	for _, file := range [][2]string{{"uid_map", uid + " " + uid + " 1"}, {"setgroups", "deny"}, {"gid_map", gid + " " + gid + " 1"}} {
		if err := os.WriteFile("/proc/self/"+file[0], []byte(file[1]), 0); err != nil {
			return err
		}
	}
	return nil
}
