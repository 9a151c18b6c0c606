package sandbox

import (
	"errors"
	"regexp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

func TestNamesAreValidAndApartForAnyText(t *testing.T) {
	dnsLabel := regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	rapid.Check(t, func(t *rapid.T) {
		prefix, text := rapid.String().Draw(t, "prefix"), rapid.StringN(1, 300, -1).Draw(t, "text")
		// The same characters, divided differently between agent and session.
		one, other := scope{config.ScopeSession, "a" + text, "b"}, scope{config.ScopeSession, "a", text + "b"}
		name := containerName(prefix, "owner", one)
		if !dnsLabel.MatchString(name) || !dnsLabel.MatchString(volumeName("owner", one)) {
			t.Fatalf("%q is not a DNS label", name)
		}
		if name == containerName(prefix, "owner", other) || name == containerName(prefix, "another", one) {
			t.Fatalf("%q is shared", name)
		}
		if scopeFrom(one.annotations()) != one {
			t.Fatalf("%v does not survive its annotations", one)
		}
	})
}

// A change here would orphan every stored profile.
func TestStoredNamesNeverChange(t *testing.T) {
	s := scope{kind: config.ScopeAgent, agent: "main"}
	if got := s.key() + " " + volumeName("owner", s); got != "798f86dcd17b840ca1fd49a547e07f3b sandbox-browser-profile-02926b8513f794f9a4fdb0273f8b659b" {
		t.Error(got)
	}
}

func TestTheOperatorsVariablesCannotWeakenASandbox(t *testing.T) {
	sandbox := config.Default().SandboxFor("")
	sandbox.Docker.Env = map[string]string{admin.EnvNoSandbox: "1", admin.EnvConfineNetwork: "0", admin.EnvToken: "chosen", admin.EnvProfileDir: "/tmp", "API_KEY": "private"}
	sandbox.Browser.CDPPort = admin.DefaultPort
	spec := (&plan{Sandbox: sandbox, spec: specOf(sandbox)}).specFor(scope{kind: config.ScopeShared})
	if spec.Env[admin.EnvNoSandbox] != "0" || spec.Env[admin.EnvConfineNetwork] != "1" || len(spec.Secrets) != 3 || spec.Secrets[admin.EnvToken] == "chosen" || spec.Secrets["API_KEY"] != "private" {
		t.Errorf("the variables are %v and %v", spec.Env, spec.Secrets)
	}
	if want := []int{admin.DefaultPort + 2, admin.DefaultPort}; !slices.Equal(spec.Ports, want) {
		t.Errorf("the ports are %v, want %v", spec.Ports, want)
	}
}

func TestTheBrowsersTmpfsAreAlwaysThere(t *testing.T) {
	for _, test := range []struct{ configured, want []string }{
		{nil, []string{"/tmp", "/var/tmp:size=50", "/profile:size=25"}},
		{[]string{"/tmp", "/var/tmp", "/run"}, []string{"/tmp", "/run", "/var/tmp:size=50", "/profile:size=25"}},
		{[]string{"/tmp:size=1g", "/var/tmp:size=2g", "/profile:size=1g"}, []string{"/tmp:size=1g", "/var/tmp:size=2g", "/profile:size=1g"}},
	} {
		if got := tmpfsOf(test.configured, 100, false); !slices.Equal(got, test.want) {
			t.Errorf("%v gave %v, want %v", test.configured, got, test.want)
		}
	}
	if got := tmpfsOf([]string{"/profile:size=1g"}, 100, true); !slices.Equal(got, []string{"/tmp", "/var/tmp:size=50"}) {
		t.Errorf("a tmpfs would hide a lasting profile's volume: %v", got)
	}
}

func TestAPulledImageThatDoesNotConfineIsRefused(t *testing.T) {
	p := &plan{Sandbox: config.Default().SandboxFor("")}
	if err := checkConfined(p, admin.Status{NetworkConfined: true}); err != nil {
		t.Error(err)
	}
	if err := checkConfined(p, admin.Status{}); !errors.Is(err, errStaleImage) {
		t.Errorf("error = %v", err)
	}
	p.Browser.ConfineNetwork = false
	if err := checkConfined(p, admin.Status{}); err != nil {
		t.Error(err)
	}
}
