package redis

import (
	"context"
	"maps"
	"slices"
)

// batch is how many names go in one request: few round trips, yet no long pause for other clients.
const batch = 1000

type kind int

const (
	absent kind = iota // or of a type that confd does not read
	text
	hash
	denied
)

// item is what a name holds.
type item struct {
	kind   kind
	value  string
	fields map[string]string
}

// each runs a command that reads one name, GET or HGETALL, for all the names.
func (sv *server) each(ctx context.Context, verb string, names []string) ([]reply, error) {
	var replies []reply
	for chunk := range slices.Chunk(names, batch) {
		commands := make([]command, len(chunk))
		for i, name := range chunk {
			commands[i] = command{verb, name}
		}
		some, err := sv.pipeline(ctx, commands...)
		if err != nil {
			return nil, err
		}
		for _, r := range some {
			if r.refusal != nil && !r.refusal.is("WRONGTYPE", "NOPERM", "MOVED") {
				return nil, sv.blame(r.refusal)
			}
		}
		replies = append(replies, some...)
	}
	return replies, nil
}

func (r reply) item() item {
	switch {
	case r.refusal.is("NOPERM"):
		return item{kind: denied}
	case len(r.list()) > 0:
		return item{kind: hash, fields: r.fields()}
	}
	if value, ok := r.value.(string); ok {
		return item{kind: text, value: value}
	}
	return item{}
}

// strings reads names that sv itself has listed or announced. Other types count as absent.
func (sv *server) strings(ctx context.Context, names []string) ([]item, error) {
	items := make([]item, 0, len(names))
	for chunk := range slices.Chunk(names, batch) {
		replies, err := sv.getMany(ctx, chunk)
		if err != nil {
			return nil, err
		}
		for _, r := range replies {
			if r.refusal.is("MOVED") {
				return nil, sv.blame(errMoving)
			}
			items = append(items, r.item())
		}
	}
	return items, nil
}

// getMany prefers MGET, which is refused whole for one forbidden name or for names in two slots.
func (sv *server) getMany(ctx context.Context, names []string) ([]reply, error) {
	if !sv.cluster {
		mget := command{"MGET"}
		for _, name := range names {
			mget = append(mget, name)
		}
		r, err := sv.do(ctx, mget...)
		if values := r.list(); len(values) == len(names) || err != nil && !refused(err) {
			return values, err
		}
	}
	return sv.each(ctx, "GET", names)
}

// roots reads names that may be strings or hashes. Each server of a cluster is
// asked for those that the ones before it do not hold.
func (s *session) roots(ctx context.Context, names []string) (map[string]item, error) {
	items := map[string]item{}
	for _, sv := range s.servers {
		var rest []string
		for _, verb := range []string{"GET", "HGETALL"} {
			replies, err := sv.each(ctx, verb, names)
			if err != nil {
				return nil, err
			}
			var otherType []string
			for i, r := range replies {
				items[names[i]] = r.item()
				if r.refusal.is("MOVED") {
					rest = append(rest, names[i])
				} else if r.refusal.is("WRONGTYPE") {
					otherType = append(otherType, names[i])
				}
			}
			names = otherType
		}
		names = rest
	}
	if len(names) > 0 {
		return nil, s.servers[0].blame(errMoving)
	}
	return items, nil
}

// scan returns the names that match. SCAN walks the whole database whatever its
// pattern, so one pass serves all the stems.
func (sv *server) scan(ctx context.Context, wanted stems) ([]string, error) {
	found, pattern := map[string]bool{}, wanted.pattern()
	for cursor := "0"; ; {
		r, err := sv.do(ctx, "SCAN", cursor, "MATCH", pattern, "COUNT", batch)
		if err != nil {
			return nil, err
		}
		page := r.list()
		if len(page) != 2 {
			return nil, sv.blame(errNotRedis)
		}
		for _, name := range page[1].list() {
			if wanted.match(name.text()) {
				found[name.text()] = true // a name may come twice
			}
		}
		if cursor = page[0].text(); cursor == "0" { // an empty page is not the end
			return slices.Sorted(maps.Keys(found)), nil
		}
	}
}
