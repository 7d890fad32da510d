package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/internal/members"
)

type resource struct {
	Name   string `json:"resource_name"`
	Type   string `json:"resource_type"`
	Status string `json:"resource_status"`
	ID     string `json:"physical_resource_id"`
	Links  []struct{ Href, Rel string }
}

// stack is a stack's name and, if it is nested, its ID.
type stack struct {
	name, id string
	// changing says that its resource in the stack above is being changed, or that a change has failed.
	changing bool
}

// path leaves out an ID that is not known. Heat then redirects to the stack's own URL.
func (s stack) path(end string) []string {
	return slices.DeleteFunc([]string{"stacks", s.name, s.id, end}, func(part string) bool { return part == "" })
}

// nested uses only the end of the link, since behind a proxy Heat may not know its own address.
func (r resource) nested() (stack, bool) {
	for _, link := range r.Links {
		if u, err := url.Parse(link.Href); err == nil && link.Rel == "nested" {
			return stack{path.Base(path.Dir(u.Path)), path.Base(u.Path), !r.settled()}, true
		}
	}
	return stack{}, false
}

// serverIDs returns what may be servers at any depth under STACK or STACK:RESOURCE[:RESOURCE...].
// It walks by itself, because Heat silently caps the depth that one call may ask for.
func (c *cloud) serverIDs(ctx context.Context, group string) ([]string, error) {
	level, err := c.find(ctx, group)
	var ids []string
	seen := map[stack]bool{}
	for err == nil && len(level) > 0 {
		var below []stack
		for _, r := range level {
			s, nested := r.nested()
			switch {
			case r.Status == "DELETE_IN_PROGRESS" || r.Status == "DELETE_COMPLETE":
			case nested && !seen[s]:
				seen[s], below = true, append(below, s)
			case !nested && r.mayBeServer():
				ids = append(ids, r.ID)
			}
		}
		level, err = gather(ctx, below, c.resources)
	}
	return ids, err
}

// find returns the resources directly in a group.
func (c *cloud) find(ctx context.Context, group string) ([]resource, error) {
	names := strings.Split(group, ":")
	if slices.Contains(names, "") {
		return nil, errors.New("write it as STACK or STACK:RESOURCE")
	}
	list, err := c.resources(ctx, stack{name: names[0]})
	for _, name := range names[1:] {
		if err != nil {
			break
		}
		var stacks []stack // two while Heat replaces the group
		var known []string
		for _, r := range list {
			if s, nested := r.nested(); nested {
				if known = append(known, r.Name); r.Name == name {
					stacks = append(stacks, s)
				}
			}
		}
		if len(stacks) == 0 {
			slices.Sort(known)
			return nil, fmt.Errorf("the stack has no group or nested stack %q; it has %q", name, known)
		}
		list, err = gather(ctx, stacks, c.resources)
	}
	return list, err
}

func (c *cloud) list(ctx context.Context, s stack, filter url.Values) ([]resource, error) {
	var answer struct{ Resources []resource }
	err := get(ctx, "Heat", c.heat, &answer, filter, s.path("resources")...)
	switch {
	case errors.Is(err, errAbsent) && s.id == "":
		return nil, fmt.Errorf("there is no stack %q; check the name, the project and the region", s.name)
	case errors.Is(err, errAbsent): // as when the group shrinks during the walk
		return nil, members.Passing(fmt.Errorf("the nested stack %s is listed, but Heat cannot find it", s.name))
	case err == nil && answer.Resources == nil:
		return nil, fmt.Errorf("the answer from %s is not from Heat; check the orchestration endpoint in the catalog", c.heat.Endpoint)
	}
	return answer.Resources, err
}
