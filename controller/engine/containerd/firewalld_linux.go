package containerd

import (
	"context"
	"fmt"

	"github.com/godbus/dbus/v5"
)

const (
	firewalld     = "org.fedoraproject.FirewallD1"
	firewalldPath = "/org/fedoraproject/FirewallD1"
)

// admitToFirewalld puts the bridge in the zone "trusted", where CNI's own firewall plugin puts containers. firewalld
// has nftables rules of its own, which reject what iptables has accepted. A zone that the operator chose is kept.
func admitToFirewalld(ctx context.Context, bridge string) error {
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return nil //nolint:nilerr // firewalld does not run without that bus.
	}
	defer bus.Close()
	var running bool
	if err = bus.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.NameHasOwner", 0, firewalld).Store(&running); err == nil && running {
		var zone string
		zones := bus.Object(firewalld, firewalldPath)
		if err = zones.CallWithContext(ctx, firewalld+".zone.getZoneOfInterface", 0, bridge).Store(&zone); err == nil && zone == "" {
			err = zones.CallWithContext(ctx, firewalld+".zone.addInterface", 0, "trusted", bridge).Err
		}
	}
	if err != nil {
		return fmt.Errorf("firewalld would keep sandboxes from every site: %w; run: firewall-cmd --zone=trusted --add-interface=%s", err, bridge)
	}
	return nil
}
