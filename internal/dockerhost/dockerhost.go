// Package dockerhost finds the Docker engine as the docker command does: by DOCKER_HOST, then DOCKER_CONTEXT, then the
// current context of the Docker configuration, then the platform's default socket. Where that is
// missing, it looks where rootless Docker and Podman listen.
package dockerhost

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/go-connections/tlsconfig"
	"github.com/moby/moby/client"
)

// Endpoint is where an engine listens.
type Endpoint struct {
	Host string
	// Source says what named the host, for messages.
	Source string
	tls    *tlsconfig.Options
}

func (e Endpoint) String() string { return fmt.Sprintf("%s (%s)", e.Host, e.Source) }

// Find reads the environment and the Docker configuration. It contacts nothing.
func Find() (Endpoint, error) {
	dir := os.Getenv("DOCKER_CONFIG")
	if home, err := os.UserHomeDir(); dir == "" && err == nil {
		dir = filepath.Join(home, ".docker")
	}
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		found := Endpoint{Host: host, Source: "from DOCKER_HOST"}
		if verify := os.Getenv(client.EnvTLSVerify) != ""; verify || os.Getenv("DOCKER_TLS") != "" {
			found.tls = certificatesIn(cmp.Or(os.Getenv(client.EnvOverrideCertPath), dir), !verify)
		}
		return found, nil
	}
	name := os.Getenv("DOCKER_CONTEXT")
	if name == "" && dir != "" {
		var config struct{ CurrentContext string }
		if err := readJSON(filepath.Join(dir, "config.json"), &config); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Endpoint{}, err
		}
		name = config.CurrentContext
	}
	if name == "" || name == "default" {
		return usual(client.DefaultDockerHost), nil
	}
	return fromContext(dir, name)
}

func fromContext(dir, name string) (Endpoint, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	if err := readJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return Endpoint{}, fmt.Errorf("reading the Docker context %q: %w; choose another with `docker context use`, or set DOCKER_HOST", name, err)
	}
	docker := meta.Endpoints.Docker
	found := Endpoint{Host: docker.Host, Source: fmt.Sprintf("from the Docker context %q", name)}
	if certs := existing(filepath.Join(dir, "contexts", "tls", id, "docker")); certs != "" || docker.SkipTLSVerify {
		found.tls = certificatesIn(certs, docker.SkipTLSVerify)
	}
	return found, nil
}

// Client returns a client that negotiates the API version on its first request.
func (e Endpoint) Client() (*client.Client, error) {
	if strings.HasPrefix(e.Host, "ssh://") {
		return nil, fmt.Errorf("the Docker engine at %s is reached over SSH, which is not supported: run this command on that machine, or set DOCKER_HOST to a local engine", e)
	}
	var options []client.Opt
	if e.tls != nil && strings.HasPrefix(e.Host, "tcp://") {
		config, err := tlsconfig.Client(*e.tls)
		if err != nil {
			return nil, fmt.Errorf("loading the certificates for the Docker engine at %s: %w", e, err)
		}
		transport := &http.Transport{TLSClientConfig: config}
		options = append(options, client.WithHTTPClient(&http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}))
	}
	options = append(options, client.WithHost(e.Host), client.WithAPIVersionFromEnv())
	api, err := client.New(options...)
	if err != nil {
		return nil, fmt.Errorf("the Docker address %s is not usable: %w; it should look like unix:///var/run/docker.sock", e, err)
	}
	return api, nil
}

func certificatesIn(dir string, skipVerify bool) *tlsconfig.Options {
	options := &tlsconfig.Options{InsecureSkipVerify: skipVerify, ExclusiveRootPools: true}
	if dir != "" {
		options.CAFile = existing(filepath.Join(dir, "ca.pem"))
		options.CertFile = existing(filepath.Join(dir, "cert.pem"))
		options.KeyFile = existing(filepath.Join(dir, "key.pem"))
	}
	return options
}

// existing returns path, or "" if nothing is there.
func existing(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if len(data) == 0 {
		return nil
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is not valid JSON: %w", path, err)
	}
	return nil
}
