package apps

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"
)

//go:embed oidc.mjs
var oidcScript []byte

// OIDCUser is the one account of [StartOIDC].
const OIDCUser = "ada"

// StartOIDC starts oidc-provider, with its own pages for signing in and for consent, and one client. The client sends a
// visitor to URL/auth?client_id=app&response_type=code&scope=openid, and gets a code at redirect. Its secret is "secret".
func StartOIDC(ctx context.Context, o Options, redirect, password string) (_ *Server, err error) {
	s, err := newServer("oidc", o)
	if err != nil {
		return nil, err
	}
	defer s.stopIfFailed(&err)
	for name, content := range map[string][]byte{"oidc.mjs": oidcScript, "password": []byte(password)} {
		if err := os.WriteFile(filepath.Join(s.Dir, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	if err := os.Symlink(filepath.Join(s.installed, "node_modules"), filepath.Join(s.Dir, "node_modules")); err != nil {
		return nil, err
	}
	return s, s.serve(ctx, "/.well-known/openid-configuration", "node", "oidc.mjs", s.URL, redirect, OIDCUser)
}
