package kubernetes

import (
	"context"
	"strings"

	"github.com/confd/confd/memkv"
)

const pageSize = "500"

// collection is a copy of what one query gives.
type collection struct {
	query
	// version is that of the list, and authority and pinged are as for its reply.
	version, authority string
	pinged             bool
	// keys are by the name of their ConfigMap, Secret or Service.
	keys map[string]memkv.Snapshot
	// slices are by Service and then by their own name, and owners has the Service of each.
	slices map[string]map[string]slice
	owners map[string]string
}

// list gives each object of one snapshot to take, and returns the snapshot's version with the last reply.
func list[T any](ctx context.Context, a *api, r request, take func(T) error) (string, *reply, error) {
	r.params.Set("limit", pageSize)
	for {
		var page struct {
			Kind     string
			Metadata struct{ ResourceVersion, Continue string }
			Items    []T
		}
		answer, err := a.call(ctx, r, &page)
		if err != nil {
			return "", nil, err
		}
		if !strings.HasSuffix(page.Kind, "List") || page.Metadata.ResourceVersion == "" {
			return "", nil, a.blame(errNotKubernetes)
		}
		for _, item := range page.Items {
			if err := take(item); err != nil {
				return "", nil, a.blame(err)
			}
		}
		if page.Metadata.Continue == "" {
			return page.Metadata.ResourceVersion, answer, nil
		}
		r.params.Set("continue", page.Metadata.Continue)
	}
}

func (b *backend) load(ctx context.Context, q query) (*collection, error) {
	c := &collection{query: q, keys: map[string]memkv.Snapshot{}, slices: map[string]map[string]slice{}, owners: map[string]string{}}
	version, answer, err := list(ctx, b.api, q.request("list", b.selector), func(o object) (err error) {
		if q.folder == services {
			c.placeSlice(o, false)
		} else {
			_, err = c.apply(o, false)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for service := range c.slices {
		c.set(service, members("/services/"+service, c.slices[service]))
	}
	c.version, c.authority, c.pinged = version, answer.from.authority, answer.pinged
	return c, nil
}

// apply takes an object's new state or its end, and returns what that changes.
func (c *collection) apply(o object, deleted bool) (changes []memkv.Change, err error) {
	var pairs []memkv.Pair
	switch {
	case c.folder == services:
		for _, service := range c.placeSlice(o, deleted) {
			changes = append(changes, c.set(service, members("/services/"+service, c.slices[service]))...)
		}
		return changes, nil
	case deleted:
	case c.folder == records:
		pairs = []memkv.Pair{{Key: c.name, Value: string(o.BinaryData[recordField])}}
	default:
		if pairs, err = o.values("/"+c.folder+"/"+o.Metadata.Name, c.folder == secrets); err != nil {
			return nil, err
		}
	}
	return c.set(o.Metadata.Name, pairs), nil
}

func (c *collection) set(name string, pairs []memkv.Pair) []memkv.Change {
	old, next := c.keys[name], memkv.New(pairs)
	if c.keys[name] = next; len(pairs) == 0 {
		delete(c.keys, name)
	}
	return old.Diff(next)
}

// placeSlice returns the Services that it concerns, which are two if its label has changed.
func (c *collection) placeSlice(o object, deleted bool) (concerned []string) {
	name, service := o.Metadata.Name, o.Metadata.Labels[serviceLabel]
	if former, known := c.owners[name]; known {
		concerned = append(concerned, former)
		delete(c.owners, name)
		if delete(c.slices[former], name); len(c.slices[former]) == 0 {
			delete(c.slices, former)
		}
	}
	if deleted || service == "" {
		return concerned
	}
	if c.slices[service] == nil {
		c.slices[service] = map[string]slice{}
	}
	c.slices[service][name], c.owners[name] = o.slice, service
	if len(concerned) == 0 || concerned[0] != service {
		concerned = append(concerned, service)
	}
	return concerned
}
