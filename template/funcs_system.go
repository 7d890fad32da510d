package template

import (
	"errors"
	"io/fs"
	"os"
	text "text/template"
	"time"
)

func systemFuncs() text.FuncMap {
	return text.FuncMap{"getenv": getenv, "datetime": time.Now, "fileExists": fileExists}
}

func getenv(name string, fallback ...string) string {
	value := os.Getenv(name)
	if value == "" && len(fallback) > 0 {
		return fallback[0]
	}
	return value
}

// fileExists counts any failure but "no such file" as yes, as the original confd does.
func fileExists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
