package vault

import (
	"strings"

	"golang.org/x/sys/windows"
)

// splitCommand follows Windows's rules, under which a path keeps its backslashes.
func splitCommand(line string) ([]string, error) {
	return windows.DecomposeCommandLine(strings.TrimSpace(line))
}
