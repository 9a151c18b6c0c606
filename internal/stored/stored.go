// Package stored writes the controller's own files, so that a kill at any moment leaves each of them readable.
package stored

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// Write replaces a file in one step. The file, and a directory made for it, are for this user alone.
func Write(path string, data []byte) error { return replace(path, data, (*os.File).Sync) }

func replace(path string, data []byte, flush func(*os.File) error) error {
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	partial, err := create(filepath.Join(filepath.Dir(path), fmt.Sprint(".", filepath.Base(path), "-", rand.Uint64())), os.O_WRONLY|os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = partial.Write(data)
	if err = errors.Join(err, flush(partial), partial.Close()); err == nil {
		err = Rename(partial.Name(), path)
	}
	if err != nil {
		_ = os.Remove(partial.Name())
	}
	return err
}

// WriteJSON is [Write] for a value, which must have a "version" field.
func WriteJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return Write(path, append(data, '\n'))
}

// WriteVolatile is [WriteJSON] with no wait for the disk, for what matters only while the machine stays up.
func WriteVolatile(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return replace(path, data, func(*os.File) error { return nil })
}

// ReadVolatile is [ReadJSON] for a file of [WriteVolatile], which a power cut can leave empty.
func ReadVolatile(path string, version int, value any) error {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return nil
	}
	return ReadJSON(path, version, value)
}

// ReadJSON reads a file of the given format version into value. A missing file leaves value as it is.
func ReadJSON(path string, version int, value any) error {
	data, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var head struct {
		Version int `json:"version"`
	}
	if err = json.Unmarshal(data, &head); err == nil && head.Version != version {
		return fmt.Errorf("%s has format version %d, and this release reads version %d; use the release that wrote it, or a later one", path, head.Version, version)
	}
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w); restore it, or move it aside to start afresh", path, err)
	}
	return nil
}

func read(path string) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Digest stands for a list of names in a stored key or label, so its form must not change. It has 128 bits, so that
// no caller can choose a name that collides with another's.
func Digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}
