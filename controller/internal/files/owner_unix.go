//go:build unix

package files

import (
	"fmt"
	"os"
	"syscall"
)

// checkOwner refuses a directory that another user made first: in /tmp, anyone can, and could then swap its contents.
func checkOwner(dir string) error {
	for _, stat := range []func(string) (os.FileInfo, error){os.Lstat, os.Stat} {
		info, err := stat(dir)
		if err != nil {
			return err
		}
		if uid := int(info.Sys().(*syscall.Stat_t).Uid); uid != os.Geteuid() && uid != 0 {
			return fmt.Errorf("%s belongs to another user (uid %d)", dir, uid)
		}
	}
	return nil
}
