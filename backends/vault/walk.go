package vault

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/memkv"
)

// holding says whether a prefix is a secret, a folder, both or neither.
type holding struct {
	secret, folder bool
	// mounts are those that it has spanned.
	mounts []string
}

// walk collects what one prefix fetches.
type walk struct {
	*pass
	prefix string
	found  holding

	mu    sync.Mutex
	pairs []memkv.Pair
}

func (w *walk) run(ctx context.Context, trees []tree) error {
	var mounts []string
	for _, t := range trees {
		mounts = append(mounts, t.base)
	}
	// Vault just leaves a mount out of its list when the token loses the right to it.
	for _, had := range w.found.mounts {
		if !slices.Contains(mounts, had) {
			return fmt.Errorf("the mount %s is gone, or the token has lost the right to it; restart confd if that is meant", had)
		}
	}
	w.found.mounts = mounts
	for _, t := range trees {
		keys, err := w.start(ctx, t)
		for err == nil && len(keys) > 0 {
			keys, err = w.descend(ctx, t, keys)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// start reads the root as a secret and lists it as a folder. Policies often allow only the
// one that it is, so a refusal is passed over if the other finds something and this one never has.
func (w *walk) start(ctx context.Context, t tree) ([]string, error) {
	if t.root == t.base {
		return w.list(ctx, t, t.root)
	}
	secret, readErr := w.read(ctx, t, t.root)
	if secret != nil && secret.LeaseID != "" {
		return nil, nil
	}
	keys, listErr := w.list(ctx, t, t.root)
	// A folder whose last secret has been deleted is still a folder.
	now := holding{secret != nil, len(keys) > 0 || w.found.folder && secret == nil && listErr == nil, w.found.mounts}
	if now.folder && !w.found.secret && t.closed(readErr) {
		readErr = nil
	}
	if now.secret && !w.found.folder && t.closed(listErr) {
		listErr = nil
	}
	w.found = now
	return keys, cmp.Or(readErr, listErr)
}

// closed reports whether err says that a request is forbidden, or one that the engine does not have.
func (t tree) closed(err error) bool {
	status := refused(err)
	return status == http.StatusForbidden || !t.kv && status != 0 && status < http.StatusInternalServerError
}

// descend reads one level side by side, and returns the next. Folders end in a slash.
func (w *walk) descend(ctx context.Context, t tree, keys []string) ([]string, error) {
	below, errs := make([][]string, len(keys)), make([]error, len(keys))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, key := range keys {
		group.Go(func() error {
			if folder, ok := strings.CutSuffix(key, "/"); ok {
				below[i], errs[i] = w.list(ctx, t, folder)
			} else {
				_, errs[i] = w.read(ctx, t, key)
			}
			return nil
		})
	}
	_ = group.Wait() // The first error in order is used, so that each retry reports the same.
	return slices.Concat(below...), cmp.Or(errs...)
}

// read adds the secret at key, if there is one.
func (w *walk) read(ctx context.Context, t tree, key string) (*reply, error) {
	at := t.readPath(key)
	r, err := w.once(ctx, "read "+at, func() (*reply, error) { return w.secret(ctx, at) })
	if r == nil {
		return nil, advise("read", at, err)
	}
	data := r.Data
	if t.unwrap {
		var ok bool
		if data, ok = data["data"].(map[string]any); !ok {
			return nil, fmt.Errorf("cannot read %s: the answer is not a KV v2 secret; check the mount", at)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pairs = appendSecret(w.pairs, w.prefix+endOfPrefix+key, data)
	return r, nil
}

// list returns the keys in a folder.
func (w *walk) list(ctx context.Context, t tree, folder string) ([]string, error) {
	at := t.listPath(folder)
	r, err := w.once(ctx, "list "+at, func() (*reply, error) { return w.conn.get(ctx, at, url.Values{"list": {"true"}}) })
	if r == nil {
		return nil, advise("list", at+"/", err)
	}
	entries, ok := r.Data["keys"].([]any)
	if !ok {
		return nil, fmt.Errorf("cannot list %s/: the answer is not a list; check the resource's keys", at)
	}
	keys := make([]string, len(entries))
	for i, entry := range entries {
		name, _ := entry.(string)
		keys[i] = folder + "/" + name
		// The client cleans paths, so such a name would lead elsewhere, or round in a circle.
		if clean := path.Clean(keys[i]); clean == folder || clean != strings.TrimSuffix(keys[i], "/") {
			return nil, fmt.Errorf("%s/ holds the name %q, which no path can reach; remove it", at, name)
		}
	}
	return keys, nil
}

func advise(verb, path string, err error) error {
	switch {
	case err == nil:
		return nil
	case refused(err) == http.StatusForbidden:
		return fmt.Errorf("cannot %s %s: %w; grant %q on it in the token's policy, or narrow the resource's keys", verb, path, err, verb)
	}
	return fmt.Errorf("cannot %s %s: %w; check the mount and the resource's keys", verb, path, err)
}
