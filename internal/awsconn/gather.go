package awsconn

import (
	"context"
	"fmt"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/fanout"
	"github.com/confd/confd/memkv"
)

// parallelCalls stays well under SSM's default quota of 40 calls a second for an account.
const parallelCalls = 4

// Result is what one name gave: its pairs, or a refusal that concerns no other name.
type Result struct {
	Pairs   []memkv.Pair
	Refused error
}

// Gather reads the names side by side. Any error that is not a refusal fails them all.
func Gather(ctx context.Context, names []string, refusal func(error) bool,
	read func(ctx context.Context, name string) ([]memkv.Pair, error),
) (map[string]Result, error) {
	results, err := fanout.Map(ctx, parallelCalls, names, func(ctx context.Context, name string) (Result, error) {
		pairs, err := read(ctx, name)
		if err != nil && refusal(err) {
			return Result{Refused: err}, nil
		}
		return Result{Pairs: pairs}, err
	})
	if err != nil {
		return nil, err
	}
	byName := map[string]Result{}
	for i, name := range names {
		byName[name] = results[i]
	}
	return byName, nil
}

// Finish gives state its history, and warns if it is empty: so is a wrong region or account.
func (c *Conn) Finish(ctx context.Context, state backends.State) backends.State {
	state.History.ID = c.Config.Region + "/" + c.accountID(ctx)
	if len(state.Pairs) == 0 && len(state.Failed) == 0 {
		c.WarnOnce(fmt.Sprintf("%s in %s has none of the keys; if it should, check -region and the account", c.service, c.Config.Region))
	}
	return state
}

// accountID returns the last account that the credentials have named. Those of a role that was assumed do.
func (c *Conn) accountID(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if credentials, err := c.Config.Credentials.Retrieve(ctx); err == nil && credentials.AccountID != "" {
		c.account.Store(credentials.AccountID)
	}
	id, _ := c.account.Load().(string)
	return id
}
