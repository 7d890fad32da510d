package ssm

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/confd/confd/internal/awsconn"
)

// holding is what a prefix has been found to be, so that a lost right is not taken for lost data.
type holding struct {
	folder, parameter bool
	// slash says that the policy allows its path only with a slash at the end, as "parameter/app/*" does.
	slash bool
}

// fetch returns the parameters below prefix or else the one of that name, and whether it has seen all below.
// Policies often allow only the one that it is, so a denial is passed over for what it has never been.
func (b *backend) fetch(ctx context.Context, prefix string) (_ []types.Parameter, listed bool, _ error) {
	known, _ := b.found.Load(prefix)
	found, _ := known.(holding)
	defer func() { b.found.Store(prefix, found) }()

	below, pathErr := b.below(ctx, prefix, found.slash)
	if awsconn.Denied(pathErr) && prefix != "/" {
		if other, err := b.below(ctx, prefix, !found.slash); !awsconn.Denied(err) {
			below, pathErr, found.slash = other, err, !found.slash
		}
	}
	listed = pathErr == nil
	if len(below) > 0 {
		found.folder, found.parameter = true, false
	}
	if len(below) > 0 || prefix == "/" || !listed && (found.folder || !awsconn.Denied(pathErr)) {
		return below, listed, pathErr
	}

	out, err := awsconn.Call(ctx, b.conn, b.byName, &sdk.GetParameterInput{Name: &prefix, WithDecryption: aws.Bool(true)})
	switch {
	case err == nil && out.Parameter != nil:
		found.folder, found.parameter = false, true
		return []types.Parameter{*out.Parameter}, listed, nil
	case err == nil || awsconn.Code(err) == "ParameterNotFound":
		if found.parameter {
			return nil, listed, nil
		}
		return nil, listed, pathErr
	case !awsconn.Denied(err) || found.parameter:
		return nil, listed, err
	case !listed || found.folder || found.slash:
		return nil, listed, pathErr
	}
	return nil, listed, err
}

func (b *backend) below(ctx context.Context, path string, slash bool) (all []types.Parameter, _ error) {
	if slash {
		path += "/"
	}
	in := &sdk.GetParametersByPathInput{Path: &path, Recursive: aws.Bool(true), WithDecryption: aws.Bool(true)}
	for more := true; more; more = aws.ToString(in.NextToken) != "" { // a page may be empty and not the last
		page, err := awsconn.Call(ctx, b.conn, b.byPath, in)
		if err != nil {
			return nil, err
		}
		all, in.NextToken = append(all, page.Parameters...), page.NextToken
	}
	return all, nil
}
