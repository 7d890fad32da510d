package awsconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/confd/confd/backends"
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
	return forbids(code) || code == "DecryptionFailure" || code == "InvalidKeyId"
}

func throttled(err error) bool {
	_, is := retry.DefaultThrottleErrorCodes[Code(err)]
	return is
}

// forbids reports whether code says that a policy forbids the call.
func forbids(code string) bool {
	return strings.HasPrefix(code, "AccessDenied") || code == "UnauthorizedOperation" || code == "ForbiddenException"
}

// badCredentials reports whether code says that the credentials are wrong, expired or revoked.
func badCredentials(code string) bool {
	return strings.Contains(code, "Signature") || slices.Contains([]string{
		"AuthFailure", "ExpiredToken", "IDPRejectedClaim", "InvalidAccessKeyId", "InvalidClientTokenId", "InvalidGrant",
		"InvalidIdentityToken", "InvalidToken", "MissingAuthenticationToken", "RequestExpired", "Unauthorized", "UnrecognizedClient",
	}, strings.TrimSuffix(code, "Exception"))
}

func (c *Conn) explain(err error) error {
	cause, fix := err.Error(), "check -region, and that AWS_ENDPOINT_URL, if set, is a whole URL such as http://HOST:PORT"
	api, answered := errors.AsType[smithy.APIError](err)
	if answered {
		cause = answer(api, err)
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
		fix = "allow it in the IAM policy, and in the policy of any KMS key"
	case code == "RequestExpired":
		fix = "check this machine's clock, and that the credentials have not expired"
	case badCredentials(code):
		fix = checkCredentials
	case throttled(err):
		fix = "raise -interval or the quota"
	case answered:
		fix = ""
	}
	if fix != "" {
		cause += "; " + fix
	}
	worded := explained{fmt.Sprintf("%s in %s: %s", c.service, c.Config.Region, cause), err}
	// The refusal may also be that of the service which gives out the credentials.
	if Denied(err) || answered && (forbids(api.ErrorCode()) || badCredentials(api.ErrorCode())) {
		return backends.Mark(backends.ErrRefused, worded)
	}
	return worded
}

// answer words the service's error. It leaves out the messages that quote the signed request, or differ each time.
func answer(api smithy.APIError, err error) string {
	code := api.ErrorCode()
	if call, ok := errors.AsType[*smithy.OperationError](err); ok && (badCredentials(code) || code == "UnauthorizedOperation") {
		return code + " for " + call.Operation()
	}
	return strings.TrimRight(code+": "+api.ErrorMessage(), ": .")
}
