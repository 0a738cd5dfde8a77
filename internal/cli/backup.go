package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/backup"
)

func (a *app) backupCommand() *cobra.Command {
	var database string
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the broker's database and its jobs' files in one archive",
		Long: `Save the broker's database, and the logs, uploads and results of its jobs, in one archive. The broker may
be running. config.yaml, and the key that seals credentials, are left out: keep them apart.`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := homeWith(database)
			if err != nil {
				return err
			}
			made, err := backup.Write(cmd.Context(), h, args[0], version())
			if err != nil {
				return err
			}
			return present(a, made, silently)
		},
	}
	databaseFlag(cmd.Flags(), &database)
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	var database string
	var how backup.Restoring
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup in the place of the broker's database",
		Long: `Put a backup in the place of the broker's database, which may be of the other kind. No broker may be running.

Jobs that were unfinished may have run since, so none is started: one whose result can't be found is lost.
With --move they carry on.`,
		Example: `  berth stop && berth backup all.tar.gz
  berth restore all.tar.gz --move --database postgres://berth@db.example.org/berth`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := homeWith(database)
			if err != nil {
				return err
			}
			made, err := backup.Restore(cmd.Context(), h, args[0], how)
			if err != nil {
				return err
			}
			if a.notef("restored the backup of %s", clock(&made.At)); database != "" {
				a.notef("name that database in config.yaml or %s, or the next command starts a broker on the old one", databaseVariable)
			}
			return present(a, made, silently)
		},
	}
	cmd.Flags().BoolVar(&how.Move, "move", false, "no broker has run since the backup was made, so its jobs may carry on")
	cmd.Flags().BoolVar(&how.Overwrite, "force", false, "replace a database that is not empty")
	databaseFlag(cmd.Flags(), &database)
	return cmd
}
