package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/server"
)

const generated = "\n\n`make docs` writes this page from the code."

// reference returns the pages, by the names of their files.
func reference() (map[string]string, error) {
	var commands strings.Builder
	commands.WriteString("# Commands" + generated + " With `--json`, a command prints one JSON document on stdout, and nothing else there.\n")
	describe(&commands, cli.Commands())
	api, err := routes()
	return map[string]string{"commands.md": commands.String(), "api.md": api}, err
}

func describe(page *strings.Builder, cmd *cobra.Command) {
	if cmd.HasParent() {
		fmt.Fprintf(page, "\n## %s\n\n```text\n%s\n\n%s\n", cmd.CommandPath(), cmd.UseLine(), cmp.Or(cmd.Long, cmd.Short+"."))
		if flags := cmd.LocalFlags().FlagUsages(); flags != "" {
			page.WriteString("\n" + flags)
		}
		page.WriteString("```\n")
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			describe(page, sub)
		}
	}
}

func routes() (string, error) {
	answer := httptest.NewRecorder()
	server.New(&daemon.Daemon{}, "").ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/api/v1/openapi.json", nil))
	var document struct {
		Paths map[string]map[string]struct {
			Summary    string
			Role       string `json:"x-berth-role"`
			Parameters []struct{ Name, In string }
		}
	}
	if err := json.Unmarshal(answer.Body.Bytes(), &document); err != nil {
		return "", err
	}
	var page strings.Builder
	page.WriteString("# Routes" + generated + " The routes are under `/api/v1`, where `openapi.json` describes every field.\n\n")
	page.WriteString("| Request | Does | Query | Role |\n|---|---|---|---|\n")
	for _, path := range slices.Sorted(maps.Keys(document.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(document.Paths[path])) {
			op := document.Paths[path][method]
			var query []string
			for _, p := range op.Parameters {
				if p.In == "query" {
					query = append(query, "`"+p.Name+"`")
				}
			}
			fmt.Fprintf(&page, "| `%s %s` | %s | %s | %s |\n", strings.ToUpper(method), path, op.Summary, strings.Join(query, ", "), op.Role)
		}
	}
	return page.String(), nil
}
