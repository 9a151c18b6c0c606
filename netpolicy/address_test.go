package netpolicy

import (
	"strings"
	"testing"
)

func TestAnAddressIsOneHostAndOnePort(t *testing.T) {
	for text, want := range map[string]string{
		" LocalHost.:5173 ": "localhost:5173", "*.localhost:5173": "localhost:5173", "[0::1]:8443": "[::1]:8443", "0x7f.1:80": "127.0.0.1:80",
		"http://localhost:5173/app?x=1": "localhost:5173", "https://me:canary@dev.example": "dev.example:443",
		"": "", "localhost": "", "5173": "", ":5173": "", "localhost:0": "", "localhost:65536": "", "localhost:*": "", "localhost:1-2": "",
		"*:80": "", "*.example:80": "", "10.0.0.0/8:80": "", "::1:80": "", "ftp://canary@localhost:21": "", "a;b:80": "",
	} {
		address, err := ParseAddress(text)
		if want == "" && (err == nil || strings.Contains(err.Error(), "canary")) || want != "" && (err != nil || address.String() != want) {
			t.Errorf("%q gave %v, %v; want %q", text, address, err, want)
		}
	}
}

func TestAnAllowedPortOpensNoOther(t *testing.T) {
	var ports []Address
	for _, text := range []string{"localhost:5173", "app.localhost:3000", "10.1.2.3:8080"} {
		address, err := ParseAddress(text)
		if err != nil {
			t.Fatal(err)
		}
		ports = append(ports, address)
	}
	for _, private := range []*bool{nil, new(false)} {
		policy := mustPolicy(t, Rules{DangerouslyAllowPrivateNetwork: private, AllowedPorts: ports, BlockedHostnames: []string{"admin.localhost"}})
		for authority, passes := range map[string]bool{
			"localhost:5173": true, "127.0.0.1:5173": true, "[::1]:5173": true, "a.b.localhost:5173": true, "app.localhost:3000": true, "10.1.2.3:8080": true,
			"localhost:5174": false, "localhost": false, "127.0.0.2:5173": false, "admin.localhost:5173": false, "localhost:3000": false,
			"10.1.2.3:5173": false, "10.1.2.4:8080": false,
		} {
			if refusal := policy.CheckURL("http://" + authority); (refusal == nil) != passes {
				t.Errorf("%s gave %v", authority, refusal)
			}
		}
		if rebound, _ := parseHost("rebound.example"); policy.check(rebound, 5173, loopback4) == nil {
			t.Error("a site that points its own name at the allowed port passes")
		}
		if !policy.AllowsHost("localhost") || policy.AllowsHost("admin.localhost") || policy.AllowsHost("10.1.2.4") {
			t.Error("cookies do not follow the allowed ports")
		}
	}
}
