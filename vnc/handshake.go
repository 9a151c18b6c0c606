package vnc

import (
	"bytes"
	"crypto/des"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
)

// The handshake, RFC 6143 section 7.1.
const (
	version37 = "RFB 003.007\n"
	version38 = "RFB 003.008\n"

	securityNone     = 1
	securityPassword = 2
)

// verifier judges the response to a password challenge. Its error is shown to
// the client.
type verifier func(challenge, response []byte) error

// handshakeAsServer plays the server up to the client's ClientInit message.
func handshakeAsServer(client io.ReadWriter, verify verifier) error {
	reply, err := exchange(client, []byte(version38), len(version38))
	if err != nil {
		return err
	}
	if !bytes.HasPrefix(reply, []byte("RFB 003.")) {
		return errors.New("the client does not speak RFB")
	}
	version := string(reply)
	if version == version37 || version == version38 {
		choice, err := exchange(client, []byte{1, securityPassword}, 1)
		if err != nil {
			return err
		}
		if choice[0] != securityPassword {
			return errors.New("the client chose a security type that was not offered")
		}
	} else if _, err := client.Write([]byte{0, 0, 0, securityPassword}); err != nil {
		// Every other version is to be taken for 3.3, where the server chooses.
		return err
	}

	challenge := make([]byte, 16)
	_, _ = rand.Read(challenge)
	response, err := exchange(client, challenge, len(challenge))
	if err != nil {
		return err
	}
	refusal := verify(challenge, response)
	result := []byte{0, 0, 0, 0}
	if refusal != nil {
		result[3] = 1
		if version == version38 {
			result = append(binary.BigEndian.AppendUint32(result, uint32(len(refusal.Error()))), refusal.Error()...)
		}
	}
	_, err = client.Write(result)
	return errors.Join(refusal, err)
}

// handshakeAsClient plays the client to a server that asks for no password, up to the same
// point as handshakeAsServer. From there on, the two can be joined.
func handshakeAsClient(screen io.ReadWriter) error {
	for _, step := range []struct{ send, want string }{
		{"", version38},
		{version38, string([]byte{1, securityNone})},
		{string([]byte{securityNone}), "\x00\x00\x00\x00"},
	} {
		got, err := exchange(screen, []byte(step.send), len(step.want))
		if err != nil {
			return fmt.Errorf("greet the VNC server: %w", err)
		}
		if string(got) != step.want {
			return fmt.Errorf("the VNC server said %q, not %q", got, step.want)
		}
	}
	return nil
}

func exchange(peer io.ReadWriter, message []byte, replySize int) ([]byte, error) {
	if len(message) > 0 {
		if _, err := peer.Write(message); err != nil {
			return nil, err
		}
	}
	reply := make([]byte, replySize)
	_, err := io.ReadFull(peer, reply)
	return reply, err
}

// answersChallenge checks VNC's DES response. The key is the password's first
// eight bytes, each with its bits reversed.
func answersChallenge(password string, challenge, response []byte) bool {
	key := make([]byte, des.BlockSize)
	copy(key, password)
	for i, b := range key {
		key[i] = bits.Reverse8(b)
	}
	cipher, err := des.NewCipher(key)
	if err != nil {
		return false
	}
	want := make([]byte, len(challenge))
	for i := 0; i < len(want); i += des.BlockSize {
		cipher.Encrypt(want[i:], challenge[i:])
	}
	return subtle.ConstantTimeCompare(want, response) == 1
}
