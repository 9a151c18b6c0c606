package containerd

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	cni "github.com/containerd/go-cni"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/specfield"
)

const (
	hostsFile    = "hosts"
	resolverFile = "resolv.conf"
	pluginsFix   = "install them (on Debian: apt-get install containernetworking-plugins), or set sandbox.browser.containerd.cniBinDir"
)

// network is the bridge of one subnet. A container's network namespace is its task's alone and is mounted nowhere,
// and the firewall rules are the subnet's, so all that can outlive a task is its address.
type network struct {
	cni.CNI
	bridge  string
	subnet  netip.Prefix
	gateway netip.Addr
}

func (d *daemon) pluginDir() (string, error) {
	dirs := []string{"/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni"}
	if d.settings.CNIBinDir != "" {
		dirs = []string{d.settings.CNIBinDir}
	}
	for _, dir := range dirs {
		_, bridgeErr := os.Stat(filepath.Join(dir, "bridge"))
		if _, err := os.Stat(filepath.Join(dir, "host-local")); err == nil && bridgeErr == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("the CNI plugins bridge and host-local are not in %s", strings.Join(dirs, ", "))
}

func describeNetwork(subnet string) (network, error) {
	prefix, err := netip.ParsePrefix(subnet)
	if err != nil || !prefix.Addr().Is4() || prefix.Bits() > 30 {
		return network{}, fmt.Errorf(`sandbox.browser.containerd.subnet is %q; it must be an IPv4 range such as "10.89.0.0/16"`, subnet)
	}
	prefix = prefix.Masked()
	hash := sha256.Sum256([]byte(prefix.String()))
	return network{bridge: fmt.Sprintf("sbx-%x", hash[:4]), subnet: prefix, gateway: prefix.Addr().Next()}, nil
}

func (d *daemon) network(subnet string) (network, error) {
	n, err := describeNetwork(subnet)
	if err != nil {
		return n, err
	}
	dir, err := d.pluginDir()
	if err != nil {
		return n, fmt.Errorf("%w; %s", err, pluginsFix)
	}
	addresses, err := json.Marshal(filepath.Join(d.settings.StateDir, "addresses"))
	if err != nil {
		return n, err
	}
	list := fmt.Appendf(nil, `{"cniVersion": "0.4.0", "name": %[1]q, "plugins": [{"type": "bridge", "bridge": %[1]q, "isDefaultGateway": true,
		"ipam": {"type": "host-local", "subnet": %[2]q, "gateway": %[3]q, "dataDir": %[4]s}}]}`, n.bridge, n.subnet, n.gateway, addresses)
	if n.CNI, err = cni.New(cni.WithPluginDir([]string{dir})); err != nil {
		return n, err
	}
	return n, n.Load(cni.WithConfListBytes(list))
}

// overlap returns an error if another of this machine's links is in the subnet, whose traffic our bridge would take.
func (n network) overlap() error {
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.Name == n.bridge {
			return nil
		}
	}
	own, err := net.InterfaceAddrs()
	for _, address := range own {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Overlaps(n.subnet) {
			return fmt.Errorf("the sandboxes' subnet %s overlaps this machine's %s; set sandbox.browser.containerd.subnet to a free range", n.subnet, prefix)
		}
	}
	return err
}

// attach joins a task that has not started yet to the network, and returns its address.
func (d *daemon) attach(ctx context.Context, n network, id string, pid uint32) (string, error) {
	if err := d.ensureFirewall(ctx, n); err != nil {
		return "", err
	}
	result, err := n.Setup(ctx, id, fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return "", fmt.Errorf("joining the subnet %s (sandbox.browser.containerd.subnet): %w", n.subnet, err)
	}
	if link := result.Interfaces["eth0"]; link != nil && len(link.IPConfigs) > 0 {
		return link.IPConfigs[0].IP.String(), nil
	}
	return "", errors.New("CNI gave it no address")
}

// detach frees a container's address, if it may have one.
func (d *daemon) detach(ctx context.Context, r record) error {
	// The directory is made once the plugins are known to be there, and before they first run.
	if _, err := os.Stat(d.containerDir(r.ID)); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	n, err := d.network(r.Subnet)
	if err != nil {
		return err
	}
	return n.Remove(ctx, r.ID, "")
}

// ensureFirewall lets sandboxes out through this machine, and nothing in from elsewhere. It runs for each sandbox,
// because a reload of the firewall drops the rules.
func (d *daemon) ensureFirewall(ctx context.Context, n network) error {
	unlock, err := d.lock(ctx, "firewall")
	if err != nil {
		return err
	}
	defer unlock()
	if err := n.overlap(); err != nil {
		return err
	}
	for _, rule := range []string{
		"nat POSTROUTING -s " + n.subnet.String() + " ! -o " + n.bridge + " -j MASQUERADE",
		"filter FORWARD -i " + n.bridge + " ! -o " + n.bridge + " -j ACCEPT",
		"filter FORWARD -o " + n.bridge + " -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT",
		"filter FORWARD -o " + n.bridge + " -m conntrack ! --ctstate ESTABLISHED,RELATED -j DROP",
	} {
		words := strings.Fields(rule)
		iptables := func(verb string) *exec.Cmd {
			return exec.CommandContext(ctx, "iptables", slices.Concat([]string{"-w", "-t", words[0], verb}, words[1:])...)
		}
		if iptables("-C").Run() == nil {
			continue
		}
		if output, err := iptables("-I").CombinedOutput(); err != nil {
			return fmt.Errorf("the sandboxes' network needs iptables, and root: %w: %s", err, output)
		}
	}
	return admitToFirewalld(ctx, n.bridge)
}

func (d *daemon) Dial(ctx context.Context, c engine.Container, port int) (net.Conn, error) {
	address, ok := c.Addresses[port]
	if !ok {
		return nil, fmt.Errorf("the container %s is not running, or has no port %d", c.Name, port)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// writeHostsAndResolver writes the container's /etc/hosts and /etc/resolv.conf.
func writeHostsAndResolver(dir string, spec engine.Spec, gateway netip.Addr) error {
	hosts := []string{"127.0.0.1\tlocalhost " + spec.Name, "::1\tlocalhost"}
	for _, entry := range spec.ExtraHosts {
		name, addr, err := specfield.ExtraHost(strings.Replace(entry, "host-gateway", gateway.String(), 1))
		if err != nil {
			return err
		}
		hosts = append(hosts, addr.String()+"\t"+name)
	}
	resolver, _ := resolverLines(spec.DNS)
	for name, lines := range map[string][]string{hostsFile: hosts, resolverFile: resolver} {
		path := filepath.Join(dir, name)
		// The container's user must read it, whatever our umask.
		if err := errors.Join(os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644), os.Chmod(path, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// resolverLines is this machine's resolv.conf without the servers that a container cannot reach.
func resolverLines(servers []string) (lines []string, hasServer bool) {
	for _, server := range servers {
		lines = append(lines, "nameserver "+server)
	}
	if len(servers) > 0 {
		return lines, true
	}
	// Under systemd-resolved the first names only its stub, on loopback, and the second the servers behind that.
	for _, path := range []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"} {
		content, _ := os.ReadFile(path)
		lines = nil
		for line := range strings.Lines(string(content)) {
			if words := strings.Fields(line); len(words) > 1 && words[0] == "nameserver" {
				if addr, err := netip.ParseAddr(words[1]); err != nil || !addr.Is4() || addr.IsLoopback() {
					continue
				}
				hasServer = true
			}
			lines = append(lines, strings.TrimSpace(line))
		}
		if hasServer {
			return lines, true
		}
	}
	return nil, false
}
