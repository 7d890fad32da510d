package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/confd/confd/backends/internal/connect"
)

const slotCount = 16384

// member is a line of CLUSTER NODES that has slots.
type member struct {
	id, ip, hostname, port string
	myself                 bool
	slots                  []string
}

// parseMembers reads lines of "ID IP:PORT@BUS[,HOSTNAME] FLAGS MASTER PING PONG EPOCH LINK SLOTS...".
func parseMembers(text string) []member {
	var members []member
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) <= 8 {
			continue
		}
		addr, rest, _ := strings.Cut(words[1], "@")
		colon := max(0, strings.LastIndex(addr, ":"))
		members = append(members, member{
			id: words[0], ip: addr[:colon], port: strings.TrimPrefix(addr[colon:], ":"), hostname: strings.Split(rest+",", ",")[1],
			myself: slices.Contains(strings.Split(words[2], ","), "myself"), slots: words[8:],
		})
	}
	return members
}

func (sv *server) inspectCluster(ctx context.Context) error {
	nodes, err := sv.do(ctx, "CLUSTER", "NODES")
	if r, _ := errors.AsType[*refusal](err); r.is("NOPERM") {
		return sv.blame(connect.Refusal("permission denied for CLUSTER NODES; grant the user +cluster|nodes, or change -username"))
	}
	sv.members = nodes.text()
	var owners []string
	for _, m := range parseMembers(sv.members) {
		owners = append(owners, fmt.Sprint(m.id, m.slots))
		if m.myself {
			sv.slots = strings.Join(m.slots, " ")
		}
	}
	slices.Sort(owners)
	sv.owners = strings.Join(owners, " ")
	// A key on its way between two servers could be missed by the scans of both.
	if strings.Contains(sv.slots, "[") {
		return sv.blame(errMoving)
	}
	return err
}

// enterCluster connects to every master that first knows.
func (s *session) enterCluster(ctx context.Context, first *server) error {
	members := parseMembers(first.members)
	s.servers = make([]*server, len(members))
	errs := make([]error, len(members))
	var opening sync.WaitGroup
	for i, m := range members {
		if m.myself {
			s.servers[i] = first
			continue
		}
		host := cmp.Or(m.ip, m.hostname)
		if first.TLS { // certificates hold names
			host = cmp.Or(m.hostname, m.ip)
		}
		opening.Go(func() { s.servers[i], errs[i] = s.openServer(ctx, first.peer(net.JoinHostPort(host, m.port))) })
	}
	opening.Wait()
	if err := connect.Join(errs...); err != nil {
		return err
	}
	if served := s.countSlots(); served != slotCount {
		return first.blame(fmt.Errorf("the cluster's masters serve %d slots, not %d; run redis-cli --cluster check", served, slotCount))
	}
	return nil
}

// countSlots goes by what each server says of itself, since news of the others comes late.
func (s *session) countSlots() (count int) {
	for _, sv := range s.servers {
		for span := range strings.FieldsSeq(sv.slots) {
			from, to, _ := strings.Cut(span, "-")
			low, _ := strconv.Atoi(from)
			high, _ := strconv.Atoi(cmp.Or(to, from))
			count += high - low + 1
		}
	}
	return count
}
