package redis

import (
	"context"
	"errors"
	"strings"

	"github.com/confd/confd/backends/internal/connect"
)

// server is a connection to a Redis that holds data.
type server struct {
	*conn
	status
	// noInfo saves asking again, which would fill the server's ACL log.
	noInfo bool
}

// status is what a server says about itself.
type status struct {
	cluster, replica bool
	// members is the text of CLUSTER NODES, and slots the server's own in it.
	members, slots string
	// owners is its view of every master's slots. A master that is cut off from
	// the cluster does not learn that it was replaced, but the others do.
	owners string
	origin origin
}

func (s *session) openServer(ctx context.Context, n node) (*server, error) {
	c, err := s.open(ctx, n)
	if err != nil {
		return nil, err
	}
	sv := &server{conn: c}
	return sv, sv.inspect(ctx)
}

// inspect updates the status. It fails for a server that would answer reads with too little.
func (sv *server) inspect(ctx context.Context) error {
	facts, err := sv.facts(ctx)
	if err != nil {
		return err
	}
	sv.status = status{
		cluster: facts["mode"] == "cluster" || facts["cluster_enabled"] == "1",
		replica: facts["role"] == "replica" || facts["role"] == "slave",
	}
	sv.origin = originOf(sv, facts)
	switch {
	case facts["mode"] == "sentinel" || facts["redis_mode"] == "sentinel" || facts["server_mode"] == "sentinel":
		return sv.blame(errors.New("it is a Sentinel; give -sentinel-master the name of its master"))
	case sv.cluster:
		return sv.inspectCluster(ctx)
	case sv.replica && sv.noInfo:
		return sv.blame(connect.Refusal("it is a replica, and only INFO tells whether it has synced; grant the user +info, or point -node at the master"))
	case sv.replica && facts["master_link_status"] != "up":
		return sv.blame(errors.New("it is a replica that is not in sync with its master; repair the link, or point -node at the master"))
	}
	return nil
}

// facts returns the fields of INFO or, where that is refused, of HELLO, which every user may run.
func (sv *server) facts(ctx context.Context) (map[string]string, error) {
	if sv.noInfo {
		hello, err := sv.do(ctx, "HELLO", 2)
		if refused(err) { // a proxy, or older than Redis 6
			return nil, nil
		}
		return hello.fields(), err
	}
	// Redis before 7 takes one section at a time.
	sections, err := sv.pipeline(ctx, command{"INFO", "server"}, command{"INFO", "replication"},
		command{"INFO", "cluster"}, command{"INFO", "commandstats"})
	if err != nil {
		return nil, err
	}
	if r := sections[0].refusal; r.is("BUSY") {
		return nil, sv.blame(r)
	} else if r != nil {
		sv.noInfo = true
		return sv.facts(ctx)
	}
	facts := map[string]string{}
	for _, section := range sections {
		for line := range strings.Lines(section.text()) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
			facts[name] = value
		}
	}
	return facts, nil
}
