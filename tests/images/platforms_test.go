//go:build images

package images_test

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

var architectures = []string{"amd64", "arm64"}

// pushTinyBase stands in for Debian, whose installation takes many minutes under emulation. Each image has a dpkg of
// its own architecture, and a shell of this machine's that does nothing.
func (s shell) pushTinyBase(name string) {
	source := s.write("nothing.go", "package main\n\nfunc main() {}\n")
	for _, arch := range architectures {
		s.run("env", "GOARCH="+arch, "go", "build", "-o", arch+"/usr/bin/dpkg", source)
		s.run("go", "build", "-o", arch+"/bin/sh", source)
		s.run("install", "-D", s.write("passwd", "sandbox:x:1000:1000::/:/bin/sh\n"), arch+"/etc/passwd")
		s.run("touch", arch+"/etc/group")
		s.run("tar", "-cf", arch+".tar", "-C", arch, ".")
		s.run("docker", "import", "--platform", "linux/"+arch, arch+".tar", name+"-"+arch)
		s.run("docker", "push", name+"-"+arch)
		s.run("docker", "rmi", name+"-"+arch)
	}
	s.run("docker", "manifest", "create", "--insecure", name, name+"-amd64", name+"-arm64")
	s.run("docker", "manifest", "annotate", "--arch", "arm64", name, name+"-arm64") // Docker 20.10 imports all as its own.
	s.run("docker", "manifest", "push", "--insecure", name)
}

// pushed returns the digest of each architecture's image under a tag.
func (s shell) pushed(tag string) map[string]string {
	var index ocispec.Index
	if err := json.Unmarshal([]byte(s.run("docker", "manifest", "inspect", "--insecure", tag)), &index); err != nil {
		s.t.Fatal(err)
	}
	digests := map[string]string{}
	for _, manifest := range index.Manifests {
		digests[manifest.Platform.Architecture] = manifest.Digest.String()
	}
	return digests
}

func TestPushPutsBothArchitecturesUnderOneTag(t *testing.T) {
	servers := newShell(t)
	registry := servers.startRegistry()
	servers.env = append(servers.env, registry.signedIn)
	base := registry.address + "/tiny:1"
	servers.pushTinyBase(base)

	for name, builder := range map[string]func(shell) []string{
		"docker":    func(shell) []string { return []string{"--network", "host"} },
		"buildkitd": func(sh shell) []string { return []string{"--buildkit", sh.startBuildKit()} },
	} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t, registry.signedIn)
			tag := sh.newTag(registry.address + "/team/" + name)
			t.Cleanup(func() { _, _, _ = sh.try("docker", "rmi", tag+"-amd64", tag+"-arm64") }) // Only Docker keeps them.
			push := append([]string{"base", "--tag", tag, "--push", "--base", base}, builder(sh)...)

			report := sh.setup(push...)
			if both := strings.Contains(report, "linux/amd64") && strings.Contains(report, "linux/arm64") && !strings.Contains(report, "qemu"); both != (len(sh.pushed(tag)) == 2) {
				t.Errorf("with no --platform it pushed %v, and said:\n%s", sh.pushed(tag), report)
			}
			t.Log(report)

			push = append(push, "--platform", "linux/arm64,amd64")
			sh.setup(append(push, "--output", "own.tar")...)
			digests := sh.pushed(tag)
			if got := slices.Sorted(maps.Keys(digests)); !slices.Equal(got, architectures) {
				t.Fatalf("the tag has %q", got)
			}
			sh.run("docker", "load", "--input", "own.tar")
			if got := sh.inspect(tag, "{{.Architecture}}"); got != runtime.GOARCH {
				t.Errorf("the archive is for %s", got)
			}
			for _, arch := range architectures {
				sh.run("docker", "pull", "--platform", "linux/"+arch, tag)
				container := sh.run("docker", "create", tag)
				sh.run("docker", "cp", container+":/usr/bin/dpkg", "dpkg")
				sh.run("docker", "rm", container)
				sh.run("cmp", "dpkg", filepath.Join(servers.dir, arch, "usr/bin/dpkg"))
			}

			t.Log("a base that lacks an architecture leaves the tag as it was")
			wantAll(t, sh.setupFails(append(push, "--base", base+"-"+runtime.GOARCH)...), "was not changed", "--platform linux/"+runtime.GOARCH)
			if now := sh.pushed(tag); !maps.Equal(now, digests) {
				t.Errorf("the tag went from %v to %v", digests, now)
			}
		})
	}
}
