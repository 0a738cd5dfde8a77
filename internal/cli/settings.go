package cli

import (
	"cmp"
	"os"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/home"
)

const databaseVariable = "BERTH_DATABASE"

func databaseFlag(flags *pflag.FlagSet, url *string) {
	flags.StringVar(url, "database", "", "the postgres:// `URL` of the broker's database; $"+databaseVariable+" and the setting keep a password off the command line")
}

// homeWith returns the home, with the database that the flag or the environment names.
func homeWith(flag string) (home.Home, error) {
	h, err := home.Find(os.Getenv)
	h.Database = cmp.Or(flag, os.Getenv(databaseVariable))
	os.Unsetenv(databaseVariable) // or the programs that the broker starts would get its password
	return h, err
}

func loadSettings() (home.Home, config.Config, error) {
	h, err := home.Find(os.Getenv)
	if err != nil {
		return h, config.Config{}, err
	}
	settings, err := config.Load(h.ConfigFile)
	return h, settings, err
}
