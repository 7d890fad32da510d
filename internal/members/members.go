// Package members is what the plugins for groups of servers share: the plugin's side
// of the protocol, and the shape /GROUP/MEMBER/FIELD.
package members

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/confd/confd/backends"
)

// readTime is less than confd allows a plugin, so that the plugin's own message gets through.
const readTime = 10 * time.Second

// exitRefused tells confd that the store has refused the credentials or the access.
const exitRefused = 77

// Member is one server. Empty fields are left out of the keys.
type Member struct {
	ID, Address, Name, Zone, PublicAddress, IPv6Address string
}

// Plugin is a program that knows the members of groups.
type Plugin struct {
	Description string
	// Read returns the members of every group, or an error. The groups are sorted and distinct.
	// An error about credentials or access is marked with [backends.ErrRefused].
	Read func(ctx context.Context, groups []string) (map[string][]Member, error)
}

// Main does the operation in args, and returns the exit status.
func (p Plugin) Main(args []string, stdout, stderr io.Writer) int {
	var result any
	var err error
	switch {
	case slices.Equal(args, []string{"describe"}):
		result = map[string]any{"description": p.Description, "watch": false}
	case len(args) > 1 && args[0] == "read":
		ctx, cancel := context.WithTimeout(context.Background(), readTime)
		defer cancel()
		result, err = p.Keys(ctx, args[1:])
	default:
		fmt.Fprintf(stderr, "%s.\nThis is a plugin for confd; run it with \"describe\" or \"read /GROUP...\"\n", p.Description)
		return 2
	}
	if err == nil {
		err = json.NewEncoder(stdout).Encode(result)
	}
	if err != nil {
		// confd shows only the last line.
		fmt.Fprintln(stderr, strings.Join(strings.Fields(err.Error()), " "))
		if errors.Is(err, backends.ErrRefused) {
			return exitRefused
		}
		return 1
	}
	return 0
}

// Keys returns the keys of the groups that the prefixes begin with.
func (p Plugin) Keys(ctx context.Context, prefixes []string) (map[string]string, error) {
	groups, err := groupsOf(prefixes)
	if err != nil {
		return nil, err
	}
	port, err := portOption()
	if err != nil {
		return nil, err
	}
	found, err := p.Read(ctx, groups)
	if err != nil {
		return nil, err
	}
	keys := map[string]string{}
	for group, list := range found {
		for _, m := range list {
			for field, value := range map[string]string{
				"address": m.Address, "port": port, "name": m.Name, "zone": m.Zone,
				"public_address": m.PublicAddress, "ipv6_address": m.IPv6Address,
			} {
				if value != "" {
					keys["/"+group+"/"+m.ID+"/"+field] = value
				}
			}
		}
	}
	return keys, nil
}

func groupsOf(prefixes []string) ([]string, error) {
	var groups []string
	for _, prefix := range prefixes {
		group, _, _ := strings.Cut(strings.TrimLeft(prefix, "/"), "/")
		if group == "" {
			return nil, errors.New(`"/" names no group; name each one, as in keys = ["/GROUP"]`)
		}
		groups = append(groups, group)
	}
	slices.Sort(groups)
	return slices.Compact(groups), nil
}

func portOption() (string, error) {
	text := strings.TrimSpace(os.Getenv("CONFD_PORT"))
	if text == "" {
		return "", nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("port (CONFD_PORT) must be a number from 1 to 65535")
	}
	return strconv.FormatUint(port, 10), nil
}
