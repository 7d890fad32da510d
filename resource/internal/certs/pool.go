package certs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/template"
)

// prompt is how long a daemon's render waits for an issue. It is less than a group waits for its
// members, so that a new certificate mostly shares a reload with the files that name it.
const prompt = 2 * time.Second

var (
	errNoVault = errors.New("no source is a Vault; use -backend vault, or add Vault as a [[source]]")
	errPending = errors.New("Vault has not issued the certificate yet; confd writes the file as soon as it does") //nolint:staticcheck // a name
)

// Options are the settings of a run.
type Options struct {
	// Dir keeps the replies.
	Dir string
	// Sources serve a resource that has no Vault among its own.
	Sources []backends.Source
	// Looking issues nothing, and writes nothing.
	Looking bool
	// Single says that there will be no later render, so that an issue is waited for. One that fails is tried again until WaitUntil.
	Single    bool
	WaitUntil time.Time
	Log       *slog.Logger
}

// Generation numbers what the pool shows. Renders of one generation get the same answer to the same request.
type Generation uint64

// Pool has the answer to each request. It is safe for concurrent use.
type Pool struct {
	feed *backends.Feed
	news chan struct{}
	// ctx lasts from Open to Close.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu         sync.Mutex
	opts       Options
	generation Generation
	entries    map[string]*entry
	vaults     map[string]*vault
	users      []*Uses
	swept      time.Time
}

// answer is a certificate, or why there is none.
type answer struct {
	cert *Cert
	err  error
}

// entry is one request.
type entry struct {
	id      string
	request template.CertificateRequest
	source  backends.Source
	askedAt time.Time

	cert *Cert
	// err is why the last issue has failed, and unsaved why cert is not on disk.
	err, unsaved error
	failures     int
	retryAt      time.Time
	// issuing is closed when the issue that is under way has ended, and awaited also when it has taken too long.
	issuing, awaited chan struct{}

	// shown is the answer from the generation since on, and before that of the earlier ones. Neither is set until answered.
	shown, before answer
	since         Generation
	answered      bool
}

// New returns a pool that must be opened.
func New(feed *backends.Feed) *Pool {
	return &Pool{feed: feed, news: make(chan struct{}, 1), entries: map[string]*entry{}, vaults: map[string]*vault{}}
}

// Open begins a run. What an earlier one has been given stays.
func (p *Pool) Open() { p.ctx, p.cancel = context.WithCancel(context.Background()) }

// Configure takes the settings, which may change during a run.
func (p *Pool) Configure(opts Options) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.entries {
		if e.shown.err != nil && (opts.Single || opts.Looking != p.opts.Looking) {
			e.answered = false
		}
	}
	p.opts = opts
}

// Close ends the run and its requests.
func (p *Pool) Close() {
	p.mu.Lock()
	if len(p.entries) > 0 {
		p.sweep(time.Now())
	}
	p.mu.Unlock()
	p.cancel()
	p.running.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.vaults)
}

// Generation returns the latest.
func (p *Pool) Generation() Generation {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.generation
}

// Use is the answer that a render has had to one request.
type Use struct {
	entry *entry
	answer
}

// Result returns what the template is to get, which for a render that is only looking may be a placeholder.
// Taken is called when the template takes the key.
func (u Use) Result(looking bool, taken func()) (template.Certificate, error) {
	if u.cert == nil && looking {
		return template.PlaceholderCertificate(u.entry.request), nil
	}
	if u.cert == nil {
		return template.Certificate{}, u.err
	}
	return template.Certificate{Cert: u.cert.Cert, CA: u.cert.CA, CAChain: u.cert.CAChain, Key: func() string {
		taken()
		return u.cert.Key
	}}, nil
}

// Secret returns the private key, if there is one, under a name for its request.
func (u Use) Secret() memkv.Pair {
	p := memkv.Pair{Key: "pkiCert " + u.entry.id}
	if u.cert != nil {
		p.Value = u.cert.Key
	}
	return p
}

// Ask answers a resource that has those sources. If wait is not nil, there is no answer
// yet: the render may look on to find its other requests, but must be repeated once wait is closed.
func (p *Pool) Ask(g Generation, sources []backends.Source, request template.CertificateRequest) (_ Use, wait <-chan struct{}) {
	e := p.entry(sources, request)
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if !e.answered {
		if p.mayIssue(e) && e.cert.due(now) && !e.retryAt.After(now) {
			p.start(e)
		}
		if wait = p.worthWaiting(e); wait != nil {
			return Use{entry: e}, wait
		}
		e.shown, e.since, e.answered = p.latest(e, now), 0, true
	}
	if g < e.since {
		return Use{e, e.before}, nil
	}
	return Use{e, e.shown}, nil
}

// entry returns that of a request. A new one has what was kept on disk.
func (p *Pool) entry(sources []backends.Source, request template.CertificateRequest) *entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	source := issuerAmong(slices.Concat(p.opts.Sources, sources))
	id := fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %s", source.Identity, request)))
	e := p.entries[id]
	if e == nil {
		e = &entry{id: id, request: request}
		var err error
		if e.cert, err = folder(p.opts.Dir).read(id); err != nil {
			p.opts.Log.Warn(fmt.Sprintf("Cannot use a saved certificate: %v", err))
		}
		p.entries[id] = e
	}
	e.source, e.askedAt = source, time.Now()
	return e
}

// issuerAmong returns the last source that makes certificates, or the zero one.
func issuerAmong(sources []backends.Source) backends.Source {
	for _, src := range slices.Backward(sources) {
		if src.Issues {
			return src
		}
	}
	return backends.Source{}
}

func (p *Pool) mayIssue(e *entry) bool { return !p.opts.Looking && e.source.Issues }

func (p *Pool) worthWaiting(e *entry) <-chan struct{} {
	if p.opts.Single {
		return e.issuing
	}
	// While Vault is slow, thousands of children must not each wait their turn.
	if e.issuing == nil || p.vaultOf(e.source).overdue > 0 {
		return nil
	}
	return e.awaited
}

// latest returns the answer that e has for a new generation.
func (p *Pool) latest(e *entry, now time.Time) answer {
	switch {
	case e.cert.valid(now) || e.cert != nil && e.answered && e.shown.cert == e.cert: // other changes to its files must go on
		return answer{cert: e.cert}
	case !e.source.Issues:
		return answer{err: errNoVault}
	case e.err != nil:
		return answer{err: e.err}
	}
	return answer{err: errPending}
}

func (a answer) same(b answer) bool {
	return a.cert == b.cert && (a.err == nil) == (b.err == nil) && (a.err == nil || a.err.Error() == b.err.Error())
}

// Kept returns what answers pkiCert with the certificate that was kept, or else with a placeholder.
// Taken is told of each real key that a template takes.
func Kept(opts Options, taken func(memkv.Pair)) func(template.CertificateRequest) (template.Certificate, error) {
	p := New(nil)
	p.opts, p.opts.Looking = opts, true
	return func(request template.CertificateRequest) (template.Certificate, error) {
		use, _ := p.Ask(0, nil, request)
		return use.Result(true, func() { taken(use.Secret()) })
	}
}
