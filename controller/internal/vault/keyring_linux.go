package vault

import (
	"context"
	"slices"

	"github.com/godbus/dbus/v5"
)

// hasKeyring reports whether the session's bus has a Secret Service, or can start one. It starts no bus.
func hasKeyring(ctx context.Context) bool {
	bus, err := dbus.SessionBusPrivateNoAutoStartup(dbus.WithContext(ctx))
	if err != nil {
		return false
	}
	defer bus.Close()
	if bus.Auth(nil) != nil || bus.Hello() != nil {
		return true // There is a bus, so using the keyring reports what is wrong with it.
	}
	return slices.ContainsFunc([]string{"ListNames", "ListActivatableNames"}, func(method string) bool {
		var names []string
		err := bus.BusObject().CallWithContext(ctx, "org.freedesktop.DBus."+method, 0).Store(&names)
		return err != nil || slices.Contains(names, "org.freedesktop.secrets")
	})
}
