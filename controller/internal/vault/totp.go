package vault

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"hash"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// minKeyBytes is the shortest secret in common use. It also refuses a code that was given in the secret's place.
const minKeyBytes = 10

// totp makes the codes of RFC 6238.
type totp struct {
	key    []byte
	hash   func() hash.Hash
	digits int
	period time.Duration
}

// parseTOTP reads a secret in base32, or an otpauth address. It never quotes either.
func parseTOTP(text string) (totp, error) {
	broken := func(why string) (totp, error) {
		return totp{}, action.Errorf(action.InvalidRequest, "the TOTP secret is broken: %s. Give the key that the site shows beside its QR code, or the otpauth:// address in that code", why)
	}
	options := url.Values{"secret": {text}}
	if strings.Contains(text, ":") {
		address, err := url.Parse(strings.TrimSpace(text))
		if err != nil || address.Scheme != "otpauth" || !strings.EqualFold(address.Host, "totp") {
			return broken("its address does not begin with otpauth://totp/")
		}
		options = address.Query()
	}
	encoded := strings.NewReplacer(" ", "", "-", "", "=", "").Replace(strings.ToUpper(options.Get("secret")))
	key, err := base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString(encoded)
	if err != nil || len(key) < minKeyBytes {
		return broken("it must be at least 16 characters of base32, which has A to Z and 2 to 7")
	}
	digits, _ := strconv.Atoi(cmp.Or(options.Get("digits"), "6"))
	seconds, _ := strconv.Atoi(cmp.Or(options.Get("period"), "30"))
	algorithm := map[string]func() hash.Hash{"": sha1.New, "SHA1": sha1.New, "SHA256": sha256.New, "SHA512": sha512.New}[strings.ToUpper(options.Get("algorithm"))]
	if algorithm == nil || digits < 6 || digits > 8 || seconds < 1 || seconds > 300 {
		return broken("it must have SHA1, SHA256 or SHA512, 6 to 8 digits, and a period of at most 300 seconds")
	}
	return totp{key, algorithm, digits, time.Duration(seconds) * time.Second}, nil
}

func (t totp) at(moment time.Time) Code {
	seconds := int64(t.period / time.Second)
	step := moment.Unix() / seconds
	mac := hmac.New(t.hash, t.key)
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(step)))
	sum := mac.Sum(nil)
	number := fmt.Sprintf("%010d", binary.BigEndian.Uint32(sum[sum[len(sum)-1]&0xf:])&0x7fffffff)
	from := time.Unix(step*seconds, 0)
	return Code{Value: number[len(number)-t.digits:], From: from, Until: from.Add(t.period)}
}
