package imds

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/internal/fanout"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

const (
	// document is the one key from outside meta-data. Its signatures stay out: they serve as a login.
	document = "/dynamic/instance-identity/document"
	maxItems = 10_000
	maxDepth = 16
)

// walk is one pass down the tree. It asks only for what the service listed, so
// the text of a prefix never reaches a URL. A folder's key ends in a slash.
type walk struct {
	prefixes []string
	pairs    []memkv.Pair
	// gaps were listed but not found.
	gaps []string
}

func (b *backend) walk(ctx context.Context, prefixes []string) (*walk, error) {
	w, level, items := &walk{prefixes: prefixes}, []string{"/"}, 0
	if w.wants(document) {
		level = append(level, document)
	}
	for depth := 0; len(level) > 0; depth++ {
		if items += len(level); items > maxItems || depth > maxDepth {
			return nil, fmt.Errorf("the tree exceeds the limit of %d items or %d levels; check -node", maxItems, maxDepth)
		}
		bodies, err := fanout.Map(ctx, parallel, level, b.get)
		if err != nil {
			return nil, err
		}
		if level, err = w.take(level, bodies); err != nil {
			return nil, err
		}
	}
	slices.Sort(w.gaps)
	return w, nil
}

// take records one level, and returns the keys of the next. A nil body was not found.
func (w *walk) take(keys []string, bodies []*string) (next []string, err error) {
	for i, key := range keys {
		switch body := bodies[i]; {
		case key == "/" && (body == nil || !slices.Contains(strings.Fields(*body), "instance-id")):
			return nil, errors.New("it lists no instance-id, so it is not EC2's metadata service; check -node")
		case body == nil:
			w.gaps = append(w.gaps, key)
		case strings.HasSuffix(key, "/"):
			next = append(next, w.children(key, *body)...)
		default:
			w.pairs = append(w.pairs, memkv.Pair{Key: key, Value: *body})
		}
	}
	return next, nil
}

// children returns the wanted keys in a folder's listing.
func (w *walk) children(folder, listing string) (keys []string) {
	for line := range strings.Lines(listing) {
		name := strings.TrimRight(line, "\r\n")
		// "0=my-key" stands for the folder "0/".
		if index, label, ok := strings.Cut(name, "="); ok && folder == "/public-keys/" {
			name = index + "/"
			w.pairs = append(w.pairs, memkv.Pair{Key: folder + name + "name", Value: label})
		}
		bare := strings.TrimSuffix(name, "/")
		if key := folder + bare; bare != "" && path.Clean(key) == key && !forbidden(key) && w.wants(key) {
			keys = append(keys, folder+name)
		}
	}
	return keys
}

// wants reports whether key is under a prefix, or on the way to one.
func (w *walk) wants(key string) bool {
	return slices.ContainsFunc(w.prefixes, func(prefix string) bool { return keypath.Within(key, prefix) || keypath.Within(prefix, key) })
}

// forbidden reports whether a clean key is part of the credentials or the user data.
func forbidden(key string) bool {
	key = strings.ToLower(key)
	return keypath.Within(key, "/iam/security-credentials") || keypath.Within(key, "/identity-credentials") || keypath.Within(key, "/user-data")
}
