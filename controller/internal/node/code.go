package node

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const codePrefix = "sbn1_"

// joinCode holds all that a machine needs to join: where the gateway is, how to recognise it, and a one-time secret.
type joinCode struct {
	url string
	// pin is the hex SHA-256 of the gateway's certificate, or empty to trust the system's authorities.
	pin    string
	secret string
}

func (c joinCode) String() string {
	return codePrefix + base64.RawURLEncoding.EncodeToString([]byte(c.secret+" "+c.pin+" "+c.url+" ."))
}

func parseCode(text string) (joinCode, error) {
	encoded, hasPrefix := strings.CutPrefix(strings.TrimSpace(text), codePrefix)
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	// The last part shows that the code was not cut short.
	parts := strings.Split(string(decoded), " ")
	if !hasPrefix || err != nil || len(parts) != 4 || parts[3] != "." {
		return joinCode{}, errors.New("this is not a whole join code; copy all of the command that `sandbox-browser nodes invite NAME` prints on the gateway")
	}
	code := joinCode{secret: parts[0], pin: parts[1], url: parts[2]}
	return code, checkGatewayURL(code.url)
}

// checkGatewayURL allows plain HTTP on loopback alone.
func checkGatewayURL(raw string) error {
	parsed, err := url.Parse(raw)
	if err != nil || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(raw, " ?#") || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("the gateway's URL must be http(s)://HOST[:PORT][/PATH]")
	}
	if parsed.Scheme == "http" && !netpolicy.IsLoopback(parsed.Hostname()) {
		return fmt.Errorf("%s is not on loopback, so the link needs https; set service.public.listen to an outside address, or service.public.baseUrl to a reverse proxy that has TLS", parsed.Host)
	}
	return nil
}

// digest is all that a gateway keeps of a secret. Secrets are found by it, which takes no time that depends on them.
func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
