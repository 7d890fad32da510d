// Package awscode sorts the error codes that AWS's services share.
package awscode

import (
	"slices"
	"strings"
)

// Denied reports whether code says that a policy forbids the call.
func Denied(code string) bool {
	return strings.HasPrefix(code, "AccessDenied") || code == "UnauthorizedOperation" || code == "ForbiddenException"
}

// BadCredentials reports whether code says that the credentials are wrong, expired or revoked.
func BadCredentials(code string) bool {
	return strings.Contains(code, "Signature") || slices.Contains([]string{
		"AuthFailure", "ExpiredToken", "IDPRejectedClaim", "InvalidAccessKeyId", "InvalidClientTokenId", "InvalidGrant",
		"InvalidIdentityToken", "InvalidToken", "MissingAuthenticationToken", "Unauthorized", "UnrecognizedClient",
	}, strings.TrimSuffix(code, "Exception"))
}
