// Package seccomp holds the filter under which Chromium's own sandbox can start in a container.
//
// It is the default profile of github.com/moby/profiles (Apache-2.0, The Moby Authors) as that applies to a container
// with no capabilities, plus three things: clone may make user, PID and network namespaces, unshare may make a user
// namespace, and chroot is allowed. Mount, UTS, IPC and cgroup namespaces, and setns, stay closed.
//
// The file has no conditional rules, so Docker, an OCI runtime and a kubelet all read it alike, on amd64 and arm64.
// It is generated, because the default profile is only compiled for Linux and a controller also runs elsewhere.
package seccomp

import _ "embed"

//go:generate go test -run TestProfileIsCurrent -update

// Chromium is the filter as JSON. It decodes into the OCI runtime specification's LinuxSeccomp.
//
//go:embed chromium.json
var Chromium string
