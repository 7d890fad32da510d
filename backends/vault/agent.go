package vault

import (
	"crypto/rand"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/vault/api"
)

// agentHeaders are what a Vault Agent or Proxy adds to an answer.
type agentHeaders struct {
	present bool
	// cached says that it is the answer to an earlier request, made age ago. Its durations count from then.
	cached bool
	age    time.Duration
}

func parseAgentHeaders(header http.Header) agentHeaders {
	cache := header.Get("X-Cache")
	age, _ := strconv.Atoi(header.Get("Age")) // only a cached answer has one
	return agentHeaders{present: cache == "HIT" || cache == "MISS", cached: cache == "HIT", age: time.Duration(age) * time.Second}
}

// uncached returns a client whose requests reach Vault itself. An agent's cache answers any
// request that it has seen before, headers included, even a login or a renewal.
func (c conn) uncached() *conn {
	c.client = c.client.WithRequestCallbacks(func(r *api.Request) { r.Headers.Set("X-Confd-Request-Id", rand.Text()) })
	return &c
}

// renewedByAgent extends t if a look-up shows that it needs no renewal. A caching agent
// repeats each renewal that it has passed on, so more of them would pile up.
func (t *term) renewedByAgent(now time.Time, lookUp *reply) bool {
	left := number(lookUp.Data["ttl"])
	return time.Duration(left)*time.Second >= t.full/2 && t.extend(now, left, true)
}
