package template

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	text "text/template"
	"time"

	"github.com/confd/confd/internal/textfile"
	"github.com/confd/confd/memkv"
)

func (t *Template) systemFuncs() text.FuncMap {
	return text.FuncMap{
		"getenv":          t.getenv,
		"getenvFile":      t.getenvFile,
		"datetime":        time.Now,
		"fileExists":      fileExists,
		"hostname":        os.Hostname,
		"lookupIfaceIPV4": func(name string) string { return t.interfaceAddress("lookupIfaceIPV4", name, ".") },
		"lookupIfaceIPV6": func(name string) string { return t.interfaceAddress("lookupIfaceIPV6", name, ":") },
	}
}

// interfaceAddress returns the first address of a network interface that is written with separator, or "".
func (t *Template) interfaceAddress(function, name, separator string) string {
	addrs, err := t.opts.Machine.addresses(name)
	for _, addr := range addrs {
		if ip, _, _ := strings.Cut(addr.String(), "/"); strings.Contains(ip, separator) {
			return ip
		}
	}
	t.hint(hintInterface, function, name, func() fault {
		if err != nil {
			return fault{fmt.Sprintf("there is no interface %q, so the result is empty", t.mask(name)), "check its name"}
		}
		return fault{fmt.Sprintf("the interface %q has no such address, so the result is empty", name), "check that it is up"}
	})
	return ""
}

func (t *Template) getenv(name string, fallback ...string) string {
	value := t.opts.Machine.getenv(name)
	if value == "" && len(fallback) > 0 {
		return fallback[0]
	}
	return value
}

// maxVariableFile is the largest file that getenvFile reads.
const maxVariableFile = 16 << 20

// getenvFile never shows the path in an error, since people put the secret itself in NAME_FILE by mistake.
func (t *Template) getenvFile(name string, fallback ...string) (string, error) {
	path := t.getenv(name + "_FILE")
	if path == "" {
		t.tellEnvFile(name, t.getenv(name))
		return t.getenv(name, fallback...), nil
	}
	if t.getenv(name) != "" {
		return "", fault{fmt.Sprintf("%s and %[1]s_FILE are both set", t.mask(name)), "unset one of them"}
	}
	refuse := func(cause, fix string) (string, error) {
		return "", fault{fmt.Sprintf("the file that %s_FILE names %s", t.mask(name), cause), fix}
	}
	var content []byte
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		return refuse("is not a regular file", "check the path, and that the file existed when it was mounted")
	case info.Size() > maxVariableFile:
		return refuse("is larger than the limit of 16 MiB", "check the path")
	default:
		t.take(float64(info.Size()))
		content, err = textfile.Read(path)
	}
	if err != nil {
		return refuse(fmt.Sprintf("cannot be read (%v)", cmp.Or(errors.Unwrap(err), err)), "check the path, and that confd's user may read it")
	}
	if len(content) == 0 {
		return refuse("has 0 bytes, as after a failed write", "restore it, or write a single newline for an empty value")
	}
	value := strings.TrimRight(string(content), "\r\n")
	t.tellEnvFile(name, value)
	return value, nil
}

func (t *Template) tellEnvFile(name, value string) {
	if value != "" && t.run.EnvFile != nil {
		t.run.EnvFile(memkv.Pair{Key: "$" + name, Value: value})
	}
}

// fileExists counts any failure but "no such file" as yes, as the original confd does.
func fileExists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
