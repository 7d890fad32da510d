package vault

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// list returns the keys in a folder. An OpenBao policy may cut a list short without a
// word, so it asks for what follows until nothing does, or the mount shows that it has no pages.
func (w *walk) list(ctx context.Context, t tree, folder string) ([]string, error) {
	at, query := t.listPath(folder), url.Values{"list": {"true"}}
	names, err := w.page(ctx, at, query)
	if refused(err) == http.StatusForbidden {
		// Such a policy may also require a limit.
		query.Set("limit", "max")
		if limited, limitErr := w.page(ctx, at, query); refused(limitErr) == 0 {
			names, err = limited, limitErr
		}
	}
	var keys []string
	seen := map[string]bool{}
	for err == nil && len(names) > 0 {
		before := len(keys)
		for _, name := range names {
			key := folder + "/" + name
			// The client cleans paths, so such a name would lead elsewhere, or round in a circle.
			if clean := path.Clean(key); clean == folder || clean != strings.TrimSuffix(key, "/") {
				return nil, fmt.Errorf("%s/ holds the name %q, which no path can reach; remove it", at, name)
			}
			if !seen[key] {
				seen[key], keys = true, append(keys, key)
			}
		}
		if before > 0 && keys[0] == folder+"/"+names[0] {
			w.unpaged.Store(t.mount.key, true)
		}
		if _, unpaged := w.unpaged.Load(t.mount.key); unpaged || len(keys) == before {
			break
		}
		query.Set("after", names[len(names)-1])
		if names, err = w.page(ctx, at, query); t.closed(err) && !query.Has("limit") {
			return keys, nil // the policy or the engine allows no parameters, so it has no pages
		}
	}
	if err != nil {
		return nil, advise("list", at+"/", err)
	}
	return keys, nil
}

func (p *pass) page(ctx context.Context, at string, query url.Values) ([]string, error) {
	r, err := p.once(ctx, "list "+at+"?"+query.Encode(), func() (*reply, error) { return p.conn.get(ctx, at, query) })
	if r == nil {
		return nil, err
	}
	entries, ok := r.Data["keys"].([]any)
	// An empty list comes without keys if it has a warning, as about the parameters for pages.
	if !ok && (len(r.Data) > 0 || len(r.Warnings) == 0) {
		return nil, &refusal{http.StatusOK, "the answer is not a list"}
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i], _ = entry.(string)
	}
	return names, nil
}
