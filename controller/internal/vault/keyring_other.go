//go:build !linux

package vault

import (
	"context"
	"runtime"
)

func hasKeyring(context.Context) bool { return runtime.GOOS == "darwin" || runtime.GOOS == "windows" }
