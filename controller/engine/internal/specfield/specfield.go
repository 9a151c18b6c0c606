// Package specfield reads the fields of an engine.Spec for the engines. Several are in Docker's notation.
package specfield

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
)

// User reads "uid" or "uid:gid". Empty is the image's user.
func User(user string) (uid, gid uint32, err error) {
	if user == "" || user == "sandbox" {
		return imageinfo.UID, imageinfo.UID, nil
	}
	uidText, gidText, hasGroup := strings.Cut(user, ":")
	if !hasGroup {
		gidText = uidText
	}
	u, uidErr := strconv.ParseUint(uidText, 10, 31)
	g, gidErr := strconv.ParseUint(gidText, 10, 31)
	if uidErr != nil || gidErr != nil {
		return 0, 0, fmt.Errorf(`the user is %q, but this engine takes only numbers; set sandbox.docker.user to "uid" or "uid:gid"`, user)
	}
	return uint32(u), uint32(g), nil
}

// ExtraHost reads "name:address" or "name=address".
func ExtraHost(entry string) (name string, addr netip.Addr, err error) {
	name, address, _ := strings.Cut(strings.Replace(entry, "=", ":", 1), ":")
	addr, err = netip.ParseAddr(strings.Trim(address, "[]"))
	if err != nil || name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == '#' }) {
		return "", addr, fmt.Errorf(`sandbox.docker.extraHosts has %q; write "name:address", with an IP address`, entry)
	}
	return name, addr, nil
}

// Tmpfs reads "path" or "path:option,option".
func Tmpfs(entry string) (path string, options []string) {
	path, list, _ := strings.Cut(entry, ":")
	return path, strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// Environment lists Env and Secrets as "name=value".
func Environment(spec engine.Spec) (env []string) {
	for _, variables := range []map[string]string{spec.Env, spec.Secrets} {
		for name, value := range variables {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// HasLabels reports whether labels has all that are wanted.
func HasLabels(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if got, ok := labels[key]; !ok || got != value {
			return false
		}
	}
	return true
}
