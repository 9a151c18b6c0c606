package images

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/moby/moby/client"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	indexTimeout  = 2 * time.Minute
	maxIndexBytes = 4 << 20
	// dockerCertificates has a folder for each registry with an authority of its own.
	dockerCertificates = "/etc/docker/certs.d"
)

// pushIndex lists the pushed parts under the tag. No engine's API does that.
func (b *builder) pushIndex(ctx context.Context, options Options, parts []Options) error {
	ctx, cancel := context.WithTimeout(ctx, indexTimeout)
	defer cancel()
	registry, err := b.registryOf(ctx, options)
	if err != nil {
		return err
	}
	index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: images.MediaTypeDockerSchema2ManifestList}
	for _, part := range parts {
		manifest, err := manifestOf(ctx, registry, part)
		if err != nil {
			return err
		}
		if manifest.MediaType != images.MediaTypeDockerSchema2Manifest {
			index.MediaType = ocispec.MediaTypeImageIndex
		}
		index.Manifests = append(index.Manifests, manifest)
	}
	encoded, err := json.Marshal(index)
	if err != nil {
		return err
	}
	described := ocispec.Descriptor{MediaType: index.MediaType, Digest: index.Manifests[0].Digest.Algorithm().FromBytes(encoded), Size: int64(len(encoded))}
	pusher, err := registry.Pusher(ctx, options.name().String())
	if err != nil {
		return err
	}
	writer, err := pusher.Push(ctx, described)
	if errdefs.IsAlreadyExists(err) {
		return nil // The tag names this very index.
	} else if err != nil {
		return err
	}
	defer writer.Close()
	return content.Copy(ctx, writer, bytes.NewReader(encoded), described.Size, described.Digest)
}

// manifestOf looks into the index in which some engines push even one image.
func manifestOf(ctx context.Context, registry remotes.Resolver, part Options) (ocispec.Descriptor, error) {
	name, found, err := registry.Resolve(ctx, part.name().String())
	if err != nil || !images.IsIndexType(found.MediaType) {
		found.Platform = &ocispec.Platform{OS: "linux", Architecture: part.arch()}
		return found, err
	}
	fetcher, err := registry.Fetcher(ctx, name)
	if err != nil {
		return found, err
	}
	body, err := fetcher.Fetch(ctx, found)
	if err != nil {
		return found, err
	}
	defer body.Close()
	var index ocispec.Index
	if err := json.NewDecoder(io.LimitReader(body, maxIndexBytes)).Decode(&index); err != nil {
		return found, err
	}
	i := slices.IndexFunc(index.Manifests, func(m ocispec.Descriptor) bool { return m.Platform != nil && m.Platform.Architecture == part.arch() })
	if i < 0 {
		return found, fmt.Errorf("%s has no image for %s", part.Tag, part.Platform)
	}
	return index.Manifests[i], nil
}

// registryOf reaches the registry with the credentials and the trust that Docker has for it.
func (b *builder) registryOf(ctx context.Context, options Options) (remotes.Resolver, error) {
	_, login, err := b.loginFor(ctx, options.Tag)
	if err != nil {
		return nil, err
	}
	if login.IdentityToken != "" {
		login.Username = "" // That is how a token is told from a password.
	}
	host := reference.Domain(options.name())
	trust := &tls.Config{InsecureSkipVerify: docker.IsLocalhost(host)}
	if trust.RootCAs, err = authoritiesOf(host); err != nil {
		return nil, err
	}
	if b.docker != nil {
		engine, err := b.docker.Info(ctx, client.InfoOptions{})
		if err != nil {
			return nil, err
		}
		if known := engine.Info.RegistryConfig; known != nil && known.IndexConfigs[host] != nil && !known.IndexConfigs[host].Secure {
			trust.InsecureSkipVerify = true // The user has named it under insecure-registries.
		}
	}
	web := &http.Client{Transport: docker.DefaultHTTPTransport(trust)}
	if trust.InsecureSkipVerify {
		web.Transport = docker.NewHTTPFallback(web.Transport)
	}
	authorizer := docker.NewDockerAuthorizer(docker.WithAuthClient(web), docker.WithAuthCreds(func(string) (string, string, error) {
		return login.Username, cmp.Or(login.IdentityToken, login.Password), nil
	}))
	return docker.NewResolver(docker.ResolverOptions{Hosts: docker.ConfigureDefaultRegistries(docker.WithClient(web), docker.WithAuthorizer(authorizer))}), nil
}

// authoritiesOf adds to the system's those that Docker has for this registry.
func authoritiesOf(host string) (*x509.CertPool, error) {
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	dir := os.DirFS(filepath.Join(dockerCertificates, host))
	files, _ := fs.Glob(dir, "*.crt") // The pattern is constant.
	for _, file := range files {
		authority, err := fs.ReadFile(dir, file)
		if err != nil {
			return nil, fmt.Errorf("in %s: %w", dockerCertificates, err)
		}
		pool.AppendCertsFromPEM(authority)
	}
	return pool, nil
}
