// Package connect is what the stores share in reaching a server: addresses, credentials, TLS,
// failover, the limit on silence, and the words for what goes wrong with them. Each store gives
// its own schemes, time limits and advice.
package connect
