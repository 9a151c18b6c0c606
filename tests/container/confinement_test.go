//go:build integration

package container

import (
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

const confinedID = "4321"

// asProcess returns a way to run scripts with the user and the namespaces of the container's first process of that
// name. No seccomp filter helps to confine them.
func (s *sandbox) asProcess(t *testing.T, name string) func(testing.TB, string) string {
	t.Helper()
	namespaces := fmt.Sprintf("/proc/%d/root/proc/%s/ns/", s.Inspect(t, s.id).State.Pid, s.firstPID(t, name))
	return func(t testing.TB, script string) string {
		t.Helper()
		enter := exec.CommandContext(s.ctx, "nsenter",
			"--user="+namespaces+"user", "--net="+namespaces+"net", "--mount="+namespaces+"mnt", "--pid="+namespaces+"pid", "--ipc="+namespaces+"ipc",
			"--setuid", confinedID, "--setgid", confinedID, "/bin/bash", "-c", script+"\ntrue")
		enter.Env = []string{"PATH=/usr/bin:/bin"}
		output, err := enter.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
}

func TestTheProxyIsTheOnlyWayOut(t *testing.T) {
	b := newBed(t)
	site := b.newSite(t)
	datagrams, err := net.ListenPacket("udp", net.JoinHostPort(b.gateway, "0"))
	must(t, err)
	defer datagrams.Close()
	neighbour := b.start(t, headless, managed)
	// The engine's init holds the tokens too, and does nothing to hide them. Nor does a health check.
	withInit := host(func(h *container.HostConfig) { h.Init = new(true) })
	const password = "Vnc9Pass"
	s := b.start(t, managed, withInit, user(confinedID+":"+confinedID), env(admin.EnvNoVNCPassword, password))
	s.awaitReady(t).allowGateway(t)
	neighbour.awaitReady(t)
	asChromium, asDisplay := s.asProcess(t, "chromium"), s.asProcess(t, "Xvfb")

	t.Run("a page is online and passes the proxy", func(t *testing.T) {
		if online := evaluate[bool](t, s.open(t, site.url+"/seen?event=page"), "navigator.onLine"); !online || !slices.Equal(site.events(), []string{"page"}) {
			t.Errorf("onLine is %t, and the site saw %q", online, site.events())
		}
	})

	t.Run("its network holds only the proxy and itself", func(t *testing.T) {
		if got, want := s.listenersBeside(t, s.firstPID(t, "chromium")), []string{"loopback:9223", "loopback:9231"}; !slices.Equal(got, want) {
			t.Errorf("listening on %q, want %q", got, want)
		}
		wantText(t, asChromium(t, "id -u; exec 3<>/dev/tcp/127.0.0.1/9231 && echo reached the proxy"), confinedID, "reached the proxy")
	})

	t.Run("it has no capability", func(t *testing.T) {
		for _, name := range []string{"chromium", "Xvfb"} {
			none := ":\t0000000000000000"
			wantText(t, s.shell(t, "cat /proc/"+s.firstPID(t, name)+"/status"), "CapInh"+none, "CapPrm"+none, "CapEff"+none, "CapAmb"+none)
		}
	})

	connect := func(protocol, address string) string {
		return "exec 3<>/dev/" + protocol + "/" + strings.Replace(address, ":", "/", 1)
	}
	for name, attempt := range map[string]string{
		"a server that the policy allows": connect("tcp", strings.TrimPrefix(site.url, "http://")),
		"a server by UDP":                 connect("udp", datagrams.LocalAddr().String()) + " && echo >&3",
		"another sandbox":                 connect("tcp", neighbour.address(admin.DefaultPort)),
		"its own admin port":              connect("tcp", s.address(admin.DefaultPort)),
		"its own admin port on loopback":  connect("tcp", "127.0.0.1:"+strconv.Itoa(admin.DefaultPort)),
		"its own relay":                   connect("tcp", "127.0.0.1:9222"),
		"DNS":                             "getent ahostsv4 " + neighbour.id[:12] + ".", // The engine answers for a short ID.
		"the tokens in any environment":   "cat /proc/[0-9]*/environ | grep -aq -e " + s.adminToken + " -e " + s.cdpToken,
		"the memory of PID 1":             "exec 3</proc/1/mem",
		"the descriptors of PID 1":        "readlink /proc/1/fd/2",
		"the network of PID 1":            "exec 3</proc/1/ns/net",
	} {
		t.Run("it cannot reach "+name, func(t *testing.T) {
			script := fmt.Sprintf("if (%s); then echo REACHED; else echo STOPPED; fi", attempt)
			wantText(t, asChromium(t, script), "STOPPED")
			wantText(t, asDisplay(t, script), "STOPPED")
			// Where Yama is on, it keeps even an unconfined process out of another's memory.
			if !strings.Contains(attempt, "/mem") {
				wantText(t, s.shell(t, script), "REACHED")
			}
		})
	}

	t.Run("no file holds a token", func(t *testing.T) {
		if found := asChromium(t, "grep -rls -D skip -e "+s.adminToken+" -e "+s.cdpToken+" /tmp /var/tmp /run /dev/shm /home /etc"); found != "" {
			t.Error(found)
		}
	})

	t.Run("VNC shows the confined display", func(t *testing.T) {
		s.open(t, site.url+"/login.html")
		b.newPerson(t).open(t, "http://"+s.address(6080)+"/vnc.html#autoconnect=1&resize=remote&password="+password).until(t, showsLoginPage)
	})

	t.Run("the health check still asks Chromium", func(t *testing.T) {
		const check = "openclaw-sandbox-browser healthcheck; echo status $?"
		wantText(t, s.shell(t, check), "status 0")
		wantText(t, s.shell(t, admin.EnvPort+"=9300 "+check), "no answer from the entrypoint", "status 1")
	})
}
