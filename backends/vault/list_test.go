package vault

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
)

// The relay stands in for OpenBao with pagination_limit = 2 in the policy.
func TestPagedLists(t *testing.T) {
	t.Parallel()
	v, want := startApp(t, nil)
	for _, key := range []string{"b", "c/x", "d", "e"} {
		want["/app/"+key] = key
	}
	v.PutAll(want)
	openBao := func(limitRequired bool, failAfter string) *backend {
		return open(t, Config{Token: v.Token, Nodes: newRelay(t, v, func(w http.ResponseWriter, r *http.Request) bool {
			query := r.URL.Query()
			if !query.Has("list") {
				return false
			}
			names := v.Do("LIST", r.URL.Path[len("/v1/"):], nil)["data"].(object)["keys"].([]any)
			names = slices.DeleteFunc(names, func(name any) bool { return name.(string) <= query.Get("after") })
			status, answer := http.StatusOK, object{"data": object{"keys": names[:min(2, len(names))]}}
			switch {
			case limitRequired && query.Get("limit") != "max":
				status, answer = http.StatusForbidden, object{"errors": []string{"permission denied"}}
			case query.Get("after") == failAfter:
				status, answer = http.StatusInternalServerError, object{"errors": []string{"internal error"}}
			case len(names) == 0:
				status, answer = http.StatusNotFound, object{"errors": []string{}}
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(answer) // The read fails if this does.
			return true
		}).nodes})
	}
	for _, required := range []bool{false, true} {
		t.Run(fmt.Sprint("limit required: ", required), func(t *testing.T) {
			wantKeys(t, openBao(required, "none"), "/app", want)
			wantFailed(t, openBao(required, "d"), "/app", "cannot list app/", "internal error")
		})
	}
}
