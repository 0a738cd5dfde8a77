package logs

import (
	"cmp"
	"os"
)

// Probe writes a block, durably, and removes it. It fails as any log would that had to grow.
func (d Dir) Probe() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(string(d), ".probe")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(make([]byte, 4096))
	return cmp.Or(err, f.Sync(), f.Close())
}
