package images

import (
	"context"
	"fmt"

	"github.com/distribution/reference"
	"github.com/moby/buildkit/session/auth/authprovider"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/jsonmessage"
)

// loginFor returns the user's Docker credentials for the registry of a well-formed image name.
func (b *builder) loginFor(ctx context.Context, image string) (host string, _ registry.AuthConfig, _ error) {
	name, _ := reference.ParseNormalizedNamed(image)
	if host = reference.Domain(name); host == "docker.io" {
		host = authprovider.DockerHubRegistryHost
	}
	login, err := authprovider.LoadAuthConfig(b.userConfig)(ctx, host, nil, nil)
	if err != nil {
		return "", registry.AuthConfig{}, fmt.Errorf("reading your Docker credentials for %s: %w", host, err)
	}
	return host, registry.AuthConfig{
		Username: login.Username, Password: login.Password, ServerAddress: login.ServerAddress,
		IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
	}, nil
}

// push has the engine push the image.
func (b *builder) push(ctx context.Context, options Options) error {
	_, login, err := b.loginFor(ctx, options.Tag)
	if err != nil {
		return err
	}
	auth, err := authconfig.Encode(login)
	if err != nil {
		return err
	}
	messages, err := b.docker.ImagePush(ctx, options.Tag, client.ImagePushOptions{RegistryAuth: auth})
	if err == nil {
		defer messages.Close()
		err = jsonmessage.DisplayStream(messages, options.Progress)
	}
	if err != nil {
		return fmt.Errorf("pushing %s: %w\n%s", options.Tag, err, pushAdvice(options))
	}
	return nil
}

func pushAdvice(options Options) string {
	return "Check that the registry is reachable, and sign in with: docker login " + reference.Domain(options.name())
}
