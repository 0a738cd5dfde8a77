// Manual writes what is generated from the code: the pages of reference, or the man pages and the completions.
//
//	manual reference|share FOLDER
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/berth/berth/internal/cli"
)

func main() {
	log.SetFlags(0)
	writers := map[string]func(dir string) error{"reference": writeReference, "share": writeShare}
	if len(os.Args) != 3 || writers[os.Args[1]] == nil {
		log.Fatal("usage: manual reference|share FOLDER")
	}
	if err := writers[os.Args[1]](os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func writeReference(dir string) error {
	pages, err := reference()
	err = errors.Join(err, os.MkdirAll(dir, 0o755))
	for name, text := range pages {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return err
}

// writeShare lays its files out as in /usr/share.
func writeShare(dir string) error {
	root := cli.Commands()
	root.DisableAutoGenTag = true
	in := func(folder string) string {
		folder = filepath.Join(dir, folder)
		_ = os.MkdirAll(folder, 0o755) // writing there tells
		return folder
	}
	return errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "Berth", Manual: "Berth"}, in("man/man1")),
		root.GenBashCompletionFileV2(filepath.Join(in("bash-completion/completions"), "berth"), true),
		root.GenZshCompletionFile(filepath.Join(in("zsh/site-functions"), "_berth")),
		root.GenFishCompletionFile(filepath.Join(in("fish/vendor_completions.d"), "berth.fish"), true),
	)
}
