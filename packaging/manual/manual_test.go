package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var project = os.DirFS("../..")

func TestTheReferenceIsCurrent(t *testing.T) {
	pages, err := reference()
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range pages {
		if kept, _ := fs.ReadFile(project, "docs/reference/"+name); string(kept) != text {
			t.Errorf("%s is out of date; run make docs", name)
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	link, heading, dropped := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	pages := []string{"README.md"}
	for _, pattern := range []string{"docs/*.md", "docs/*/*.md"} {
		found, _ := fs.Glob(project, pattern)
		pages = append(pages, found...)
	}
	for _, page := range pages {
		text, _ := fs.ReadFile(project, page)
		for _, to := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if to[1] != "" {
				target = path.Join(path.Dir(page), to[1])
			}
			_, err := fs.Stat(project, target)
			there, _ := fs.ReadFile(project, target)
			found := to[2] == ""
			for _, title := range heading.FindAllStringSubmatch(string(there), -1) {
				found = found || strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == to[2]
			}
			if err != nil || !found {
				t.Errorf("%s: %s leads nowhere", page, to[0])
			}
		}
	}
}
