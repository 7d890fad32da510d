package etcd

import (
	"strings"

	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// Spans adds the names with no leading slash: "/shop" also fetches "shop" and all under "shop/".
func (*backend) Spans(prefix string) []memkv.Span {
	if prefix == "/" {
		return []memkv.Span{{}}
	}
	folder := keypath.Folder(prefix)
	return []memkv.Span{{Text: prefix, Exact: true}, {Text: folder}, {Text: prefix[1:], Exact: true}, {Text: folder[1:]}}
}

// Key adds the slash that a name may lack. Of two names for one key, the one that has it wins.
func (*backend) Key(name string) string {
	if strings.HasPrefix(name, "/") {
		return name
	}
	return "/" + name
}

// otherSpelling adds the leading slash, or drops it.
func otherSpelling(name string) string {
	if bare, ok := strings.CutPrefix(name, "/"); ok {
		return bare
	}
	return "/" + name
}
