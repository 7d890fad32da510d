package environ

import (
	"context"
	"slices"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/internal/spec"
)

// change is new variables on their way through a transaction.
type change struct {
	old, next variables
	in        bool
}

// Host returns files, extended to swap the changes of e, so that both share a restart and a verdict.
func (e *Environment) Host(files apply.Host) apply.Host { return host{files, e} }

type host struct {
	apply.Host
	env *Environment
}

func isOurs(c *apply.Change) bool {
	_, ours := c.Staged.(*change)
	return ours
}

func onlyFiles(dests []string) []string {
	return slices.DeleteFunc(slices.Clone(dests), func(dest string) bool { return dest == spec.EnvironmentDest })
}

func (h host) Prepare(ctx context.Context, changes []*apply.Change) []error {
	errs := h.Host.Prepare(ctx, slices.DeleteFunc(slices.Clone(changes), isOurs))
	if i := slices.IndexFunc(changes, isOurs); i >= 0 {
		errs = slices.Insert(errs, i, nil)
	}
	return errs
}

func (h host) Install(c *apply.Change) error {
	ours, ok := c.Staged.(*change)
	if !ok {
		return h.Host.Install(c)
	}
	ours.in = true
	h.env.install(ours.next)
	return nil
}

func (h host) Restore(c *apply.Change) error {
	ours, ok := c.Staged.(*change)
	if !ok {
		return h.Host.Restore(c)
	}
	ours.in = false
	h.env.install(ours.old)
	return nil
}

func (h host) Installed(c *apply.Change) []string {
	if ours, ok := c.Staged.(*change); !ok {
		return h.Host.Installed(c)
	} else if ours.in {
		return c.Dests
	}
	return nil
}

func (h host) Verify(ctx context.Context, dests []string) error {
	return h.Host.Verify(ctx, onlyFiles(dests))
}

func (h host) Paid(dests []string) { h.Host.Paid(onlyFiles(dests)) }
