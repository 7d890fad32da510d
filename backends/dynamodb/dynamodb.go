// Package dynamodb is the backend for a DynamoDB table with the string attributes "key" and "value".
package dynamodb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/awsconn"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// Config adds to the SDK's standard settings.
type Config struct {
	Table string
	// Region and Endpoint, unless empty, beat the standard ones.
	Region, Endpoint string
	// Log may be nil.
	Log *slog.Logger
}

type item = map[string]types.AttributeValue

type backend struct {
	conn    *awsconn.Conn
	table   string
	getItem awsconn.Method[sdk.GetItemInput, sdk.GetItemOutput, sdk.Options]
	scan    awsconn.Method[sdk.ScanInput, sdk.ScanOutput, sdk.Options]
}

// New returns a backend that is also a [backends.Layout]. It does not call the store.
func New(c Config) (backends.Backend, error) {
	if c.Table == "" {
		return nil, errors.New("DynamoDB needs a table; set -table")
	}
	conn, err := awsconn.Open("DynamoDB", c.Region, c.Log)
	if err != nil {
		return nil, err
	}
	client := sdk.NewFromConfig(conn.Config, func(o *sdk.Options) {
		if c.Endpoint != "" {
			o.BaseEndpoint = &c.Endpoint
		}
	})
	return &backend{conn, c.Table, client.GetItem, client.Scan}, nil
}

// Read gets each prefix as an item. Those that are none share one scan, since any scan costs the whole table.
func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	results, err := awsconn.Gather(ctx, prefixes, awsconn.Denied, b.get)
	if err != nil {
		return backends.State{}, b.blameTable(err)
	}
	state := backends.State{Failed: map[string]error{}}
	var folders []string
	for prefix, result := range results {
		state.Pairs = append(state.Pairs, result.Pairs...)
		if result.Refused != nil {
			state.Failed[prefix] = result.Refused
		} else if len(result.Pairs) == 0 {
			folders = append(folders, prefix)
		}
	}
	if len(folders) > 0 {
		pairs, err := b.startingWith(ctx, keypath.CommonStart(folders))
		if err != nil && !awsconn.Denied(err) {
			return backends.State{}, b.blameTable(err)
		}
		state.Pairs = append(state.Pairs, pairs...)
		for _, prefix := range folders {
			if err != nil {
				state.Failed[prefix] = err
			}
		}
	}
	return b.conn.Finish(ctx, state), nil
}

func (b *backend) get(ctx context.Context, key string) ([]memkv.Pair, error) {
	out, err := awsconn.Call(ctx, b.conn, b.getItem, &sdk.GetItemInput{
		TableName: &b.table, ConsistentRead: aws.Bool(true), Key: item{"key": &types.AttributeValueMemberS{Value: key}},
	})
	if err != nil {
		return nil, err
	}
	return b.appendPair(nil, out.Item), nil
}

func (b *backend) startingWith(ctx context.Context, start string) (pairs []memkv.Pair, _ error) {
	in := &sdk.ScanInput{
		TableName: &b.table, ConsistentRead: aws.Bool(true),
		FilterExpression: aws.String("begins_with(#k, :start)"), ProjectionExpression: aws.String("#k, #v"),
		ExpressionAttributeNames:  map[string]string{"#k": "key", "#v": "value"},
		ExpressionAttributeValues: item{":start": &types.AttributeValueMemberS{Value: start}},
	}
	for more := true; more; more = len(in.ExclusiveStartKey) > 0 { // the filter can empty a page
		page, err := awsconn.Call(ctx, b.conn, b.scan, in)
		if err != nil {
			return nil, err
		}
		for _, it := range page.Items {
			pairs = b.appendPair(pairs, it)
		}
		in.ExclusiveStartKey = page.LastEvaluatedKey
	}
	return pairs, nil
}

func (b *backend) appendPair(pairs []memkv.Pair, it item) []memkv.Pair {
	key, found := it["key"].(*types.AttributeValueMemberS)
	if !found {
		return pairs
	}
	value, ok := it["value"].(*types.AttributeValueMemberS)
	if !ok {
		b.conn.WarnOnce(fmt.Sprintf(`Skipping the item %s of DynamoDB: its attribute "value" is missing or not a string`, key.Value))
		return pairs
	}
	return append(pairs, memkv.Pair{Key: key.Value, Value: value.Value})
}

func (b *backend) blameTable(err error) error {
	switch awsconn.Code(err) {
	case "ResourceNotFoundException":
		return fmt.Errorf("%w; there is no table %q, so check -table and -region", err, b.table)
	case "ValidationException":
		return fmt.Errorf(`%w; -table must name a table whose only key is the string "key"`, err)
	}
	return err
}

// Spans fetches the item named prefix or, if there is none, all whose key starts with that text.
func (*backend) Spans(prefix string) []memkv.Span {
	return []memkv.Span{{Text: prefix, Exact: true}, {Text: prefix, Fallback: true}}
}

func (*backend) Key(name string) string { return name }

func (b *backend) Close() error { return b.conn.Close() }
