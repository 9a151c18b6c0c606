//go:build !darwin && !windows

package browsers

// Here the default browser is in a file, which Machine reads itself.
var defaultHandler func() string
