//go:build !linux

package keeper

// killGroupAtExit does nothing here. docs/permissions.md lists the gap.
func killGroupAtExit(int) (cancel func(), err error) { return func() {}, nil }
