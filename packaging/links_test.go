package packaging

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	code    = regexp.MustCompile("(?s)```.*?```")
	link    = regexp.MustCompile(`\]\(([^):]*?)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// GitHub leaves these out of an anchor.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(file string) string {
	text, _ := os.ReadFile(file) // a missing page has no anchors
	return code.ReplaceAllString(string(text), "")
}

func anchors(file string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(file), -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := []string{"../README.md", "../CHANGELOG.md"}
	index := prose("../docs/README.md")
	if err := filepath.WalkDir("../docs", func(page string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			pages = append(pages, page)
			if name := filepath.ToSlash(page)[len("../docs/"):]; name != "README.md" && !strings.Contains(index, "("+name+")") {
				t.Errorf("docs/README.md lacks %s", name)
			}
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(prose(page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || match[2] != "" && !slices.Contains(anchors(target), match[2]) {
				t.Errorf("%s has a dead link: %s", page, match[0][1:])
			}
		}
	}
}
