package gridengine

import (
	"os"
	"testing"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/site/sitetest"
	"github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func opener(workdir string, cell *testbed.Cell) sitetest.Open {
	return sitetest.Linked(config.Site{Name: "grid", Kind: config.KindGridEngine, Env: cell.Env()}, workdir, nil, New)
}

func TestSuite(t *testing.T) {
	t.Parallel()
	testbed.Enclose(t, func() { sitetest.Run(t, opener(t.TempDir(), testbed.NewCell(t))) })
}
