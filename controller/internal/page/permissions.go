package page

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	cdpbrowser "github.com/chromedp/cdproto/browser"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/cdp"
)

func init() { handle(tabless, grantPermissions) }

// permissionNames turns CDP's older names into the Permissions API's, which are all that the browser still takes.
var permissionNames = map[string]string{
	"audioCapture":            "microphone",
	"videoCapture":            "camera",
	"clipboardReadWrite":      "clipboard-read",
	"clipboardSanitizedWrite": "clipboard-write",
	"durableStorage":          "persistent-storage",
	"wakeLockScreen":          "screen-wake-lock",
}

var capital = regexp.MustCompile(`[A-Z]`)

func (r *run) setPermission(ctx context.Context, origin, name string, setting cdpbrowser.PermissionSetting) error {
	name = cmp.Or(permissionNames[name], strings.ToLower(capital.ReplaceAllString(name, "-$0")))
	name, sysex := strings.CutSuffix(name, "-sysex")
	return cdp.Run(ctx, r.link.Browser(), cdpbrowser.SetPermission, cdpbrowser.SetPermissionParams{
		Permission: &cdpbrowser.PermissionDescriptor{Name: name, Sysex: sysex, UserVisibleOnly: true}, Setting: setting, Origin: origin,
	})
}

func grantPermissions(ctx context.Context, r *run, p action.GrantPermissions) (*action.PermissionsReply, error) {
	address, err := r.checkDestination(ctx, p.Origin)
	if err != nil {
		return nil, err
	}
	reply := &action.PermissionsReply{
		Origin: originOf(address), GrantedPermissions: []string{}, UnsupportedPermissions: []string{}, GrantMethod: "cdp",
	}
	if reply.Origin == "" { // The browser would take it for every origin.
		return nil, action.Errorf(action.InvalidRequest, "origin must be an http or https origin, such as https://example.com")
	}
	for i, name := range slices.Concat(p.Permissions, p.OptionalPermissions) {
		err := r.setPermission(ctx, reply.Origin, name, cdpbrowser.PermissionSettingGranted)
		switch _, refused := errors.AsType[*cdp.Error](err); {
		case err == nil:
			reply.GrantedPermissions = append(reply.GrantedPermissions, name)
		case refused && i >= len(p.Permissions):
			reply.UnsupportedPermissions = append(reply.UnsupportedPermissions, name)
		default:
			return nil, invalidIfRefused(err, fmt.Sprintf("%.64q cannot be granted, though those before it were; use names such as geolocation, notifications, camera, microphone and clipboard-read", name))
		}
	}
	return reply, nil
}
