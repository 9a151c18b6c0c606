package docker

import (
	"testing"
	"testing/fstest"
)

func TestOurAppArmorProfileCountsOnlyWhileItIsEnforced(t *testing.T) {
	for _, c := range []struct {
		name, mode string
		want       bool
	}{
		{"sandbox-browser", "enforce", true},
		{"sandbox-browser", "complain", false},
		{"sandbox-browser", "unconfined", false},
		{"sandbox-browser.old", "enforce", false},
		{"sandbox-browser-default", "enforce", false},
	} {
		profiles := fstest.MapFS{c.name + ".7/name": {Data: []byte(c.name + "\n")}, c.name + ".7/mode": {Data: []byte(c.mode + "\n")}}
		if got := isEnforced(profiles, ownAppArmor); got != c.want {
			t.Errorf("%s (%s): got %v", c.name, c.mode, got)
		}
	}
}
