package testbed

import (
	"os"
	"path/filepath"
	"testing"
)

// Corpus returns a path in the collection of public logs and scripts that BERTH_CORPUS names. They
// belong to other people and are not part of the project, so without them the test is skipped.
func Corpus(tb testing.TB, elem ...string) string {
	tb.Helper()
	root := os.Getenv("BERTH_CORPUS")
	if root == "" {
		tb.Skip("BERTH_CORPUS does not name a collection of public logs and scripts")
	}
	return filepath.Join(root, filepath.Join(elem...))
}
