//go:build integration

package containerd

import (
	"bufio"
	"errors"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/godbus/dbus/v5"
)

// zones stands in for firewalld, which would change the firewall of the machine.
type zones struct{ byInterface sync.Map }

func (z *zones) ZoneOf(name string) (string, *dbus.Error) {
	stored, _ := z.byInterface.Load(name)
	zone, _ := stored.(string)
	return zone, nil
}

func (z *zones) Add(zone, name string) (string, *dbus.Error) {
	if _, taken := z.byInterface.LoadOrStore(name, zone); taken || name == "refused" {
		return "", dbus.MakeFailedError(errors.New("ZONE_CONFLICT"))
	}
	return zone, nil
}

func TestFirewalldIsToldOfABridgeThatHasNoZone(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	address := "unix:path=" + t.TempDir() + "/bus"
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", address)
	must(admitToFirewalld(t.Context(), "no-bus"))

	daemon := exec.CommandContext(t.Context(), "dbus-daemon", "--session", "--nofork", "--print-address", "--address", address)
	printed, err := daemon.StdoutPipe()
	must(errors.Join(err, daemon.Start()))
	t.Cleanup(func() { _ = daemon.Wait() })
	_, err = bufio.NewReader(printed).ReadString('\n')
	must(err)
	must(admitToFirewalld(t.Context(), "no-firewalld"))

	bus, err := dbus.Connect(address)
	must(err)
	defer bus.Close()
	z := &zones{}
	z.byInterface.Store("chosen", "internal")
	must(bus.ExportWithMap(z, map[string]string{"ZoneOf": "getZoneOfInterface", "Add": "addInterface"}, firewalldPath, firewalld+".zone"))
	_, err = bus.RequestName(firewalld, 0)
	must(err)
	for bridge, want := range map[string]string{"new": "trusted", "chosen": "internal"} {
		must(errors.Join(admitToFirewalld(t.Context(), bridge), admitToFirewalld(t.Context(), bridge)))
		if zone, _ := z.ZoneOf(bridge); zone != want {
			t.Errorf("the bridge %s is in %q, want %s", bridge, zone, want)
		}
	}
	if err := admitToFirewalld(t.Context(), "refused"); err == nil || !strings.Contains(err.Error(), "--add-interface=refused") {
		t.Errorf("a refusal gave %v", err)
	}
}
