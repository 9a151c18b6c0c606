//go:build !darwin && !windows

package installed

// Here the default browser is in a file, which Machine reads itself.
var defaultHandler func() string
