//go:build unix

package vault

import "github.com/google/shlex"

func splitCommand(line string) ([]string, error) { return shlex.Split(line) }
