package pilot

import (
	"flag"
	"log"
	"os"
	"testing"

	"github.com/berth/berth/internal/testbed"
)

// TestMain makes the property tests repeatable. -rapid.seed=0 tries new cases.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	os.Exit(testbed.Main(m))
}
