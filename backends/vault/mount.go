package vault

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/keypath"
)

// mountsPath describes a mount to any token that has a right under it.
const mountsPath = "sys/internal/ui/mounts"

// mount is a secrets engine. Its key is like "/secret".
type mount struct {
	key string
	// uuid changes when the engine is disabled and enabled again, which deletes its data.
	uuid          string
	engine        string
	kv, versioned bool
}

func newMount(key string, description map[string]any) mount {
	options, _ := description["options"].(map[string]any)
	engine, _ := description["type"].(string)
	kv := engine == "kv" || engine == "generic"
	uuid, _ := description["uuid"].(string)
	return mount{key: key, uuid: uuid, engine: engine, kv: kv, versioned: kv && options["version"] == "2"}
}

// tree is where a walk starts, and how its keys map to the API's paths.
type tree struct {
	root string
	// base is the part of a key that readAt or listAt replaces.
	base, readAt, listAt string
	// unwrap takes the secret out of the envelope of KV v2.
	unwrap bool
	mount  mount
}

func (m mount) tree(root string) tree {
	t := tree{root: root, base: m.key, readAt: m.key, listAt: m.key, mount: m}
	data, metadata := m.key+"/data", m.key+"/metadata"
	switch {
	case !m.versioned:
	case keypath.Within(root, metadata):
		t.base, t.readAt, t.listAt = metadata, metadata, metadata
	case keypath.Within(root, data):
		t.base, t.readAt, t.listAt = data, data, metadata
	default:
		t.readAt, t.listAt, t.unwrap = data, metadata, true
	}
	return t
}

func (t tree) readPath(key string) string { return t.readAt[1:] + key[len(t.base):] }
func (t tree) listPath(key string) string { return t.listAt[1:] + key[len(t.base):] }

// locate returns the trees that the prefix fetches: a part of one mount, or the KV mounts below it.
// Mounts are looked up at every read, since one can be replaced or upgraded.
func (w *walk) locate(ctx context.Context) ([]tree, error) {
	trees, err := w.trees(ctx, w.prefix)
	if err != nil {
		return nil, err
	}
	// Vault just leaves a mount out of its list when the token loses the right to it.
	for _, had := range w.found.mounts {
		if !slices.ContainsFunc(trees, func(t tree) bool { return t.mount.key == had.key }) {
			return nil, w.lostMount(ctx, had.key)
		}
	}
	if len(trees) == 0 {
		return nil, w.noMount(ctx, w.prefix)
	}
	return trees, nil
}

func (p *pass) trees(ctx context.Context, prefix string) ([]tree, error) {
	for _, m := range p.mounts {
		if keypath.Within(prefix, m.key) {
			return []tree{m.tree(prefix)}, nil
		}
	}
	if prefix == "/" {
		return p.mountsBelow(ctx, prefix)
	}
	r, err := p.conn.fetch(ctx, mountsPath+prefix)
	if refused(err) == http.StatusForbidden {
		return p.mountsBelow(ctx, prefix)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot find the mount of %s: %w", prefix, err)
	}
	// A prefix may begin with a namespace, which the mount's path leaves out.
	at, _ := r.Data["path"].(string)
	namespace, _, ok := strings.Cut(prefix+"/", "/"+at)
	if !ok || !strings.HasSuffix(at, "/") {
		return nil, notVault(http.StatusOK)
	}
	m := newMount(namespace+"/"+strings.TrimSuffix(at, "/"), r.Data)
	p.mounts = append(p.mounts, m)
	return []tree{m.tree(prefix)}, nil
}

func (p *pass) mountsBelow(ctx context.Context, prefix string) ([]tree, error) {
	p.denied.Store(true)
	r, err := p.once(ctx, "mounts", func() (*reply, error) { return p.conn.fetch(ctx, mountsPath) })
	if err != nil && refused(err) != http.StatusForbidden {
		return nil, fmt.Errorf("cannot list the mounts: %w", err)
	}
	var all map[string]any
	if err == nil {
		all, _ = r.Data["secret"].(map[string]any)
	}
	var trees []tree
	for _, at := range slices.Sorted(maps.Keys(all)) {
		description, _ := all[at].(map[string]any)
		if m := newMount("/"+strings.TrimSuffix(at, "/"), description); m.kv && keypath.Within(m.key, prefix) {
			trees = append(trees, m.tree(m.key))
		}
	}
	return trees, nil
}

// noMount explains a key under which the token sees no mount. Vault admits that there
// is none only to a token with a right to the path, and otherwise answers as for a denial.
func (p *pass) noMount(ctx context.Context, key string) error {
	for _, query := range []url.Values{nil, {"list": {"true"}}} {
		if key == "/" {
			break
		}
		_, err := p.conn.get(ctx, key[1:], query)
		if isOutage(err) {
			return err
		}
		if refused(err) == http.StatusNotFound && strings.Contains(err.Error(), "no handler for route") {
			return backends.Mark(backends.ErrOutOfRange, confined{fmt.Errorf("%s: no such mount; check the resource's keys, -prefix and -namespace", key)})
		}
	}
	return backends.Mark(backends.ErrRefused, confined{fmt.Errorf("%s: no such mount, or no permission for it (HTTP 403); check the resource's keys, "+
		`-prefix, -namespace and the token's policy. If the key belongs to another store, set "sources" in the resource, or "mount" in Vault's [[source]]`, key)})
}

// lostMount explains a mount that was read before. It is never out of range, for then its keys would just vanish.
func (p *pass) lostMount(ctx context.Context, key string) error {
	switch err := p.noMount(ctx, key); {
	case isOutage(err):
		return err
	case errors.Is(err, backends.ErrOutOfRange):
		return confined{fmt.Errorf("the mount %s is gone; enable it again, or restart confd if that is intended", key)}
	}
	return backends.Mark(backends.ErrRefused,
		confined{fmt.Errorf("the mount %s is gone, or the token has lost access to it; restart confd if that is intended", key)})
}
