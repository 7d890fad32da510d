package vault

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

func TestFieldsAndNarrowPolicies(t *testing.T) {
	t.Parallel()
	v := testserver.StartVault(t, testserver.VaultOptions{})
	for version, data := range map[int]string{1: "kv", 2: "kv/data"} {
		t.Run(fmt.Sprint("KV v", version), func(t *testing.T) {
			v.Mount("kv", version)
			v.Put("/kv/db", object{
				"user": "u", "username": "other", "port": 5432, "quota": 12000000000, "ratio": 0.5, "tls": false, "none": nil,
				"pool": object{"size": 8}, "hosts": []any{"a", object{"port": 1}}, "a/b": "slash",
			})
			v.PutAll(values{"/kv/app/host": "h", "/kv/app/shut": "s3cret"})

			root := open(t, asRoot(v))
			got := keys(t, root, "/kv/db")
			for field, want := range (values{"port": "5432", "quota": "12000000000", "ratio": "0.5", "tls": "false", "pool/size": "8"}) {
				if got["/kv/db/"+field] != want {
					t.Errorf("%s is %q, want %q", field, got["/kv/db/"+field], want)
				}
			}
			if len(got) != 9 {
				t.Errorf("null or a list is a key: %q", got)
			}
			for _, b := range []*backend{root, limited(t, v, data+"/db read")} {
				wantKeys(t, b, "/kv/db/user", values{"/kv/db/user": "u"})
				wantKeys(t, b, "/kv/db/pool", values{"/kv/db/pool/size": "8"})
				wantKeys(t, b, "/kv/db/pool/size", values{"/kv/db/pool/size": "8"})
				wantKeys(t, b, "/kv/db/a", values{"/kv/db/a/b": "slash"})
				wantKeys(t, b, "/kv/db/hosts", values{"/kv/db/hosts/0": "a", "/kv/db/hosts/1/port": "1"})
				wantKeys(t, b, "/kv/db/hosts/0", values{"/kv/db/hosts/0": "a"})
			}
			wantKeys(t, root, "/kv/db/typo", values{})
			wantKeys(t, root, "/kv/app/host/value", values{"/kv/app/host/value": "h"})

			// A right that is lost is no deleted field, and a deleted field is no denial.
			b := limited(t, v, data+"/db read", data+"/db/* read")
			keys(t, b, "/kv/db/user")
			policy(v, "p", data+"/db/* read")
			wantFailed(t, b, "/kv/db/user", "cannot read "+data+"/db:", `grant "read"`)
			policy(v, "p", data+"/db read")
			v.Put("/kv/db", object{"port": 1})
			wantKeys(t, b, "/kv/db/user", values{})
			wantFailed(t, b, "/kv/db/never", "cannot read "+data+"/db/never")

			var log strings.Builder
			b = limited(t, v, data+"/app/* read", data+"/app/shut deny")
			b.log = slog.New(slog.NewTextHandler(&log, nil))
			wantKeys(t, b, "/kv/app/host", values{"/kv/app/host": "h"})
			wantKeys(t, b, "/kv/app/port", values{})
			wantKeys(t, b, "/kv/app/port", values{})
			wantFailed(t, b, "/kv/app/shut", "permission denied")
			wantFailed(t, b, "/kv/app", "permission denied")
			v.Delete("/kv/app/host")
			wantKeys(t, b, "/kv/app/host", values{})
			if strings.Count(log.String(), "no secret at") != 1 {
				t.Errorf("want one hint, for /kv/app/port; got:\n%s", &log)
			}
		})
	}
}
