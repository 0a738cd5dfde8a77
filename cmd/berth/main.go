// Berth gets compute on time from clusters that its user does not control.
package main

import (
	"os"

	"github.com/berth/berth/internal/cli"
)

func main() { os.Exit(cli.Main()) }
