package awsconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/awscode"
)

const checkCredentials = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE or the machine's role"

// explained is an error in plain words. They leave out the SDK's request ID, which
// would make each retry look like news.
type explained struct {
	text  string
	cause error
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.cause }

// Code returns the code of the service's error in err, or "".
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok && !fromCredentials(err) {
		return api.ErrorCode()
	}
	return ""
}

// fromCredentials tells the failure of a call that fetches credentials from one of the
// store's own. The SDK gives it no type.
func fromCredentials(err error) bool { return strings.Contains(err.Error(), "get identity:") }

// Denied reports whether the store answered, but refuses what was asked for.
func Denied(err error) bool {
	code := Code(err)
	return awscode.Denied(code) || code == "DecryptionFailure" || code == "InvalidKeyId"
}

func (c *Conn) explain(err error) error {
	cause, fix := err.Error(), "check -region, and that AWS_ENDPOINT_URL, if set, is a whole URL such as http://HOST:PORT"
	api, answered := errors.AsType[smithy.APIError](err)
	if answered {
		cause = strings.TrimRight(api.ErrorCode()+": "+api.ErrorMessage(), ": .")
	} else if send, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		cause = send.Err.Error()
	}
	switch code := Code(err); {
	case fromCredentials(err):
		cause, fix = "found no working credentials", checkCredentials
		if answered {
			cause += " (" + api.ErrorCode() + ")"
		}
	case errors.Is(err, context.DeadlineExceeded):
		cause = fmt.Sprintf("no answer from %s within %s", cmp.Or[any](c.host.Load(), "its endpoint"), c.timeout)
	case strings.Contains(cause, "x509:"):
		fix = "check AWS_CA_BUNDLE and AWS_ENDPOINT_URL"
	case Denied(err):
		fix = "allow it in the IAM policy, and in that of the KMS key"
	case awscode.BadCredentials(code):
		fix = checkCredentials
	case strings.Contains(code, "Throttl"), code == "ProvisionedThroughputExceededException":
		fix = "raise -interval or the quota"
	case answered:
		fix = ""
	}
	if fix != "" {
		cause += "; " + fix
	}
	worded := explained{fmt.Sprintf("%s in %s: %s", c.service, c.Config.Region, cause), err}
	// The refusal may also be that of the service which gives out the credentials.
	if Denied(err) || answered && (awscode.Denied(api.ErrorCode()) || awscode.BadCredentials(api.ErrorCode())) {
		return backends.Mark(backends.ErrRefused, worded)
	}
	return worded
}
