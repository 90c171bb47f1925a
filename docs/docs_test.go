// Package docs holds the manual, and the tests that keep it true.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// readFiles reads those files of the module whose names end in suffix.
func readFiles(t *testing.T, suffix string) map[string]string {
	t.Helper()
	module, texts := os.DirFS(".."), map[string]string{}
	err := fs.WalkDir(module, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, suffix) {
			return err
		}
		text, err := fs.ReadFile(module, name)
		texts[name] = string(text)
		return err
	})
	if err != nil || len(texts) == 0 {
		t.Fatalf("found %d files named *%s: %v", len(texts), suffix, err)
	}
	return texts
}

func normaliseSpace(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestCodeInTheManualIsCompiled(t *testing.T) {
	var compiled strings.Builder
	for _, code := range readFiles(t, "_test.go") {
		compiled.WriteString(normaliseSpace(code))
	}
	block := regexp.MustCompile("(?s)```go\r?\n(.*?)```")
	for name, page := range readFiles(t, ".md") {
		for _, match := range block.FindAllStringSubmatch(page, -1) {
			if !strings.Contains(compiled.String(), normaliseSpace(match[1])) {
				t.Errorf("%s: no test file has this code:\n%s", name, match[1])
			}
		}
	}
}

func TestLinksInTheManualResolve(t *testing.T) {
	code, link := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`"), regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
	for name, page := range readFiles(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
			if _, err := os.Stat(path.Join("..", path.Dir(name), match[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
