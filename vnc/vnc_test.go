package vnc

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
)

// script is a peer that says fixed bytes, and keeps what it is told.
type script struct {
	io.Reader
	heard bytes.Buffer
}

func (s *script) Write(p []byte) (int, error) { return s.heard.Write(p) }

func TestGreetsEachVersion(t *testing.T) {
	const response = "0123456789abcdef"
	accept := func(_, _ []byte) error { return nil }
	refuse := func(_, _ []byte) error { return errors.New("no") }
	for name, tc := range map[string]struct {
		client string
		verify verifier
		// The server's words before and after the challenge.
		before, after string
		admitted      bool
	}{
		"3.8":                   {version38 + "\x02" + response, accept, "\x01\x02", "\x00\x00\x00\x00", true},
		"3.3":                   {"RFB 003.003\n" + response, accept, "\x00\x00\x00\x02", "\x00\x00\x00\x00", true},
		"3.8 refused":           {version38 + "\x02" + response, refuse, "\x01\x02", "\x00\x00\x00\x01\x00\x00\x00\x02no", false},
		"3.7 refused":           {version37 + "\x02" + response, refuse, "\x01\x02", "\x00\x00\x00\x01", false},
		"choosing no password":  {version38 + "\x01" + response, accept, "\x01\x02", "", false},
		"another protocol here": {"GET / HTTP/1.1\r\n\r\n", accept, "", "", false},
	} {
		client := &script{Reader: strings.NewReader(tc.client)}
		err := handshakeAsServer(client, tc.verify)
		rest, began := strings.CutPrefix(client.heard.String(), version38+tc.before)
		challenge, ended := strings.CutSuffix(rest, tc.after)
		if (err == nil) != tc.admitted || !began || !ended || len(challenge)%16 != 0 {
			t.Errorf("%s: said %q, error %v", name, &client.heard, err)
		}
	}
}

func TestWrongPasswordsAreRationed(t *testing.T) {
	// The example of FIPS 81, with the bits of each byte of its key reversed.
	const password = "\x80\xc4\xa2\xe6\x91\xd5\xb3\xf7"
	challenge := []byte("Now is the time ")
	response, _ := hex.DecodeString("3fa40e8a984d48156a271787ab8883f9")
	synctest.Test(t, func(t *testing.T) {
		server := NewServer(nil, password+"ignored", fstest.MapFS{}, slog.New(slog.DiscardHandler))
		for range guessBurst {
			if right, wrong := server.verify(challenge, response), server.verify(challenge, challenge); right != nil || !errors.Is(wrong, errWrongPassword) {
				t.Fatalf("right password: %v; wrong: %v", right, wrong)
			}
		}
		if err := server.verify(challenge, response); !errors.Is(err, errTooManyGuesses) {
			t.Errorf("past the limit: %v", err)
		}
		time.Sleep(time.Second)
		if err := server.verify(challenge, response); err != nil {
			t.Errorf("a second later: %v", err)
		}
	})
}

func FuzzGreetAdmitsNobodyUnverified(f *testing.F) {
	f.Add(version38 + "\x01")
	f.Add("RFB 003.889\n0123456789abcdef")
	f.Fuzz(func(t *testing.T, words string) {
		if handshakeAsServer(&script{Reader: strings.NewReader(words)}, func(_, _ []byte) error { return errWrongPassword }) == nil {
			t.Fatal("admitted")
		}
	})
}
