package docker

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/dockerhost"
)

// findSelf returns the ID of the container that this process runs in, if that belongs to this engine. Marker files
// such as /.dockerenv cannot tell: they also exist where the engine is another one, or there is none.
func (d *daemon) findSelf(ctx context.Context) (string, error) {
	running, err := d.ContainerList(ctx, client.ContainerListOptions{})
	if err != nil {
		return "", err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return "", err
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		return "", err
	}
	for _, c := range running.Items {
		if c.NetworkSettings == nil {
			continue
		}
		for _, endpoint := range c.NetworkSettings.Networks {
			address := fmt.Sprintf("%s/%d", endpoint.IPAddress, endpoint.IPPrefixLen)
			if !slices.ContainsFunc(own, func(a net.Addr) bool { return a.String() == address }) {
				continue
			}
			// Nested engines hand out the same private addresses, so the address alone proves nothing.
			if details, err := d.details(ctx, c.ID); err == nil && details.Config.Hostname == hostname {
				return c.ID, nil
			}
		}
	}
	return "", nil
}

// addresses maps each port of a container to where this process reaches it.
func (d *daemon) addresses(labels map[string]string, published map[int]string, networks map[string]*network.EndpointSettings) map[int]string {
	_, endpoint := onlyNetwork(networks)
	addresses := make(map[int]string, len(published))
	for port, hostPort := range published {
		if d.self == "" {
			addresses[port] = net.JoinHostPort("127.0.0.1", hostPort)
		} else {
			addresses[port] = net.JoinHostPort(endpoint.IPAddress.String(), fmt.Sprint(port))
		}
	}
	for text := range strings.FieldsSeq(labels[unpublishedLabel]) {
		if port, err := strconv.Atoi(text); err == nil && endpoint.IPAddress.IsValid() {
			addresses[port] = net.JoinHostPort(endpoint.IPAddress.String(), text)
		}
	}
	return addresses
}

// hasBridgeOf reports whether a network's bridge is one of this process's own links, as it is beside a Docker that runs
// as root on Linux. Its containers are then reached with no published port, which would cost each start some firewall
// rules, and each message a pass through Docker's proxy.
func hasBridgeOf(n networkInfo) bool {
	_, err := net.InterfaceByName(fmt.Sprintf("br-%.12s", n.ID))
	return err == nil
}

func (d *daemon) Dial(ctx context.Context, c engine.Container, port int) (net.Conn, error) {
	address, ok := c.Addresses[port]
	if !ok {
		return nil, fmt.Errorf("port %d of the container %s has no address, so it is not running", port, c.Name)
	}
	placement := "which only Docker's own machine reaches; a controller elsewhere must run on that machine, or in a container of that engine"
	if d.self != "" {
		placement = "on the network that this controller's container shares with it"
		if err := d.joinNetworkOf(ctx, c, address); err != nil {
			return nil, err
		}
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		// Published ports die with the daemon, and then its absence is the cause.
		if _, pingErr := d.Ping(ctx, client.PingOptions{}); ctx.Err() == nil && client.IsErrConnectionFailed(pingErr) {
			return nil, d.explain("reaching the container", pingErr)
		}
		return nil, fmt.Errorf("port %d of %s was tried at %s, %s: %w", port, c.Name, address, placement, err)
	}
	return conn, nil
}

// joinNetworkOf attaches our own container to the network of c, unless address is on one of our links already.
func (d *daemon) joinNetworkOf(ctx context.Context, c engine.Container, address string) error {
	d.networking.Lock()
	defer d.networking.Unlock()
	host, _, _ := net.SplitHostPort(address)
	own, err := net.InterfaceAddrs()
	if err != nil {
		return err
	}
	for _, link := range own {
		if link, ok := link.(*net.IPNet); ok && link.Contains(net.ParseIP(host)) {
			return nil
		}
	}
	details, err := d.details(ctx, c.ID)
	if err != nil {
		return err
	}
	name, endpoint := onlyNetwork(details.NetworkSettings.Networks)
	// A change of our default route would cut the connections to our published ports. Docker 28 honours the priority.
	_, err = d.NetworkConnect(ctx, endpoint.NetworkID, client.NetworkConnectOptions{Container: d.self, EndpointConfig: &network.EndpointSettings{GwPriority: -1}})
	return d.explain("joining this controller's container to the network "+name, err)
}

type networkInfo struct {
	ID, Name, Driver string
	Internal         bool
	Created          time.Time
}

// listNetworks does not use the client's NetworkList, which fails whole on an IPv6 gateway as older engines write it:
// "fd00::1/64".
func (d *daemon) listNetworks(ctx context.Context) (networks []networkInfo, err error) {
	response, err := dockerhost.Get(ctx, d.Client, "/networks")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&networks)
	return networks, err
}

// networksNamed returns the networks of exactly this name, oldest first. Before version 25 there can be several.
func (d *daemon) networksNamed(ctx context.Context, name string) ([]networkInfo, error) {
	networks, err := d.listNetworks(ctx)
	networks = slices.DeleteFunc(networks, func(n networkInfo) bool { return n.Name != name })
	slices.SortFunc(networks, func(a, b networkInfo) int { return a.Created.Compare(b.Created) })
	return networks, d.explain("listing networks", err)
}

func (d *daemon) ensureNetwork(ctx context.Context, name string) (networkInfo, error) {
	d.networking.Lock()
	defer d.networking.Unlock()
	networks, err := d.networksNamed(ctx, name)
	if err != nil {
		return networkInfo{}, err
	}
	if len(networks) > 0 {
		return networks[0], usable(networks[0])
	}
	created, err := d.NetworkCreate(ctx, name, client.NetworkCreateOptions{Driver: "bridge"})
	if errdefs.IsConflict(err) {
		return networkInfo{}, nil
	}
	if err != nil {
		return networkInfo{}, d.explain("creating the network "+name, err)
	}
	// If another process made one at the same moment the name is ambiguous, and the later of the two gives way.
	if networks, err = d.networksNamed(ctx, name); err == nil && len(networks) > 1 && networks[0].ID != created.ID {
		_, err := d.NetworkRemove(ctx, created.ID, client.NetworkRemoveOptions{})
		return networks[0], d.explain("removing a second network named "+name, err)
	}
	return networkInfo{ID: created.ID}, err
}

func usable(n networkInfo) error {
	var fault string
	switch {
	case n.Driver == "null":
		fault = "has no connectivity, so neither pages nor the controller could reach the browser"
	case n.Driver == "host":
		fault = "is the host's own, which would open the browser's private ports to it"
	case n.Driver == "macvlan" || n.Driver == "ipvlan":
		fault = "has the driver " + n.Driver + ", which publishes no port and would put the browser's ports on the local network"
	case n.Internal:
		fault = "is internal, so Docker publishes no port on it"
	default:
		return nil
	}
	return fmt.Errorf("the Docker network %s %s; set sandbox.browser.network to the name of a bridge network, which is made if it is missing", n.Name, fault)
}
