package dockerhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/moby/moby/client"
)

// PodmanFix is for a user whose Podman does not answer. Its command works without the socket, which is off by default.
const PodmanFix = "For Podman, run `systemctl --user enable --now podman.socket` (as root, without --user)"

// usual returns the first engine that this user has, when nothing names one. Docker's socket goes first, so that
// installing another engine does not part anybody from their sandboxes and profiles.
func usual(dockers string) Endpoint {
	docker := Endpoint{Host: dockers, Source: "the default"}
	if path, isSocket := strings.CutPrefix(dockers, "unix://"); !isSocket || existing(path) != "" {
		return docker
	}
	if host := os.Getenv("CONTAINER_HOST"); host != "" {
		return Endpoint{Host: host, Source: "from CONTAINER_HOST"}
	}
	for _, socket := range otherSockets() {
		if existing(socket.path) != "" {
			return Endpoint{Host: "unix://" + socket.path, Source: socket.owner + " socket"}
		}
	}
	return docker
}

type socket struct{ path, owner string }

func otherSockets() []socket {
	if runtime.GOOS == "darwin" {
		return []socket{{filepath.Join(os.TempDir(), "podman", "podman-machine-default-api.sock"), "the Podman machine's"}}
	}
	own := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", os.Geteuid())) // Under cron or su it is not set.
	sockets := []socket{{filepath.Join(own, "docker.sock"), "rootless Docker's"}, {filepath.Join(own, "podman", "podman.sock"), "this user's Podman"}}
	if os.Geteuid() == 0 {
		sockets = append(sockets, socket{"/run/podman/podman.sock", "root's Podman"})
	}
	return sockets
}

// Get sends a request that the client has no call for. A path with no version gets the engine's own. The caller closes
// the body.
func Get(ctx context.Context, api *client.Client, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+client.DummyHost+path, nil)
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return api.Dialer()(ctx) }
	response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		_, pingErr := api.Ping(ctx, client.PingOptions{}) // Its error says whether the engine has gone.
		return nil, cmp.Or(pingErr, err)
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, errors.New(response.Status)
	}
	return response, nil
}

// IsPodman asks the engine. Its version would tell too, but for that both engines run several programs.
func IsPodman(ctx context.Context, api *client.Client) (bool, error) {
	response, err := Get(ctx, api, "/_ping")
	if err != nil {
		return false, err
	}
	return response.Header.Get("Libpod-Api-Version") != "", response.Body.Close()
}
