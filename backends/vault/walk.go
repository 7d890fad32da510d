package vault

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/memkv"
)

// holding says what a prefix has been found to be.
type holding struct {
	secret, folder bool
	// owner is the key of the secret that it is a field of.
	owner string
	// unlisted says that it is no secret and may not be listed, and that the log has said so.
	unlisted bool
	// mounts are those that it has spanned, in the cluster of that ID, and filled those where it had keys.
	mounts, filled []mount
	cluster        string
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
	var mounts, filled []mount
	for _, t := range trees {
		before := len(w.pairs)
		keys, err := w.start(ctx, t)
		for err == nil && len(keys) > 0 {
			keys, err = w.descend(ctx, t, keys)
		}
		if err != nil {
			return err
		}
		if mounts = append(mounts, t.mount); len(w.pairs) > before {
			filled = append(filled, t.mount)
		} else if err := w.checkNotWiped(t.mount, len(trees) == 1); err != nil {
			return err
		}
	}
	w.found.mounts, w.found.filled, w.found.cluster = mounts, filled, w.b.cluster
	return nil
}

// start reads the root as a secret, lists it as a folder and, if it is neither, looks for it as a field.
// Policies often allow only the one that it is, so a refusal is passed over for what the root has never been.
func (w *walk) start(ctx context.Context, t tree) ([]string, error) {
	if t.root == t.base {
		return w.list(ctx, t, t.root)
	}
	secret, readErr := w.read(ctx, t, t.root)
	if readErr != nil && !t.closed(readErr) {
		return nil, readErr
	}
	if secret != nil && (secret.LeaseID != "" || secret.document != nil) {
		w.found.secret = true
		return nil, nil
	}
	keys, listErr := w.list(ctx, t, t.root)
	was := w.found
	if listErr != nil && (was.folder || !t.closed(listErr)) {
		return nil, listErr
	}
	if readErr != nil && was.secret {
		return nil, readErr
	}
	// A folder whose last secret has been deleted is still a folder.
	w.found.secret, w.found.folder = secret != nil, len(keys) > 0 || was.folder && secret == nil
	if w.found.secret || len(keys) > 0 {
		w.found.owner = ""
		return keys, nil
	}
	if w.found.folder {
		readErr = nil
	}
	if err := w.readAsField(ctx, t, readErr); err != nil {
		return nil, err
	}
	w.found.unlisted = w.found.owner == "" && refused(listErr) == http.StatusForbidden
	if w.found.unlisted && !was.unlisted && !was.secret {
		w.b.log.Warn(fmt.Sprintf(`Vault has no secret at %s; if that is a folder, grant "list" on %s/ in the token's policy`, t.root, t.listPath(t.root)))
	}
	return nil, nil
}

// closed reports whether err says that a request is forbidden, or one that the engine does not have.
func (t tree) closed(err error) bool {
	status := refused(err)
	return status == http.StatusForbidden || !t.mount.kv && status != 0 && status < http.StatusInternalServerError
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
	r, data, err := w.fetch(ctx, t, key)
	if r == nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if name := w.prefix + endOfPrefix + key; r.document != nil {
		w.pairs = append(w.pairs, memkv.Pair{Key: name, Value: string(r.document)})
	} else {
		w.pairs = appendSecret(w.pairs, name, data)
	}
	return r, nil
}

// fetch returns the secret at key and its fields, or nil if there is none.
func (w *walk) fetch(ctx context.Context, t tree, key string) (*reply, map[string]any, error) {
	at := t.readPath(key)
	r, err := w.once(ctx, "read "+at, func() (*reply, error) {
		if t.mount.kv {
			return w.storedSecret(ctx, at)
		}
		if w.b.placeholders != nil && t.mount.mayMake(key) {
			return w.standIn(t.mount, key), nil
		}
		return w.engineSecret(ctx, at)
	})
	if r == nil {
		return nil, nil, advise("read", at, err)
	}
	if !t.unwrap {
		return r, r.Data, nil
	}
	data, ok := r.Data["data"].(map[string]any)
	if !ok {
		return nil, nil, fmt.Errorf("cannot read %s: the answer is not a KV v2 secret; check the mount", at)
	}
	return r, data, nil
}

func advise(verb, path string, err error) error {
	switch {
	case err == nil:
		return nil
	case refused(err) == 0:
		return fmt.Errorf("cannot %s %s: %w", verb, path, err)
	case refused(err) == http.StatusForbidden:
		return fmt.Errorf("cannot %s %s: %w; grant %q on it in the token's policy, or narrow the resource's keys", verb, path, err, verb)
	}
	return fmt.Errorf("cannot %s %s: %w; check the mount and the resource's keys", verb, path, err)
}
