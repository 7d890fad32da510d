package main

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
)

// idsPerCall keeps a URL well under the 8 KiB that servers take.
const idsPerCall = 50

func (r resource) settled() bool { return strings.HasSuffix(r.Status, "_COMPLETE") }

// resources returns those of s. While Heat replaces one, the old and the new have the same name,
// and a list shows only one for each name. Filters bring out the other.
func (c *cloud) resources(ctx context.Context, s stack) ([]resource, error) {
	all, err := c.list(ctx, s, nil)
	if err != nil || !s.changing && !slices.ContainsFunc(all, func(r resource) bool { return !r.settled() }) {
		return all, err
	}
	listed := map[string]bool{}
	for _, r := range all {
		listed[r.ID] = true
	}
	former, err := c.created(ctx, s)
	if err != nil {
		return nil, err
	}
	// The first finds the old one while the new is being made, even if Heat has purged its events.
	filters := []url.Values{{"status": {"COMPLETE"}}, {"status": {"IN_PROGRESS"}}}
	for ids := range slices.Chunk(slices.DeleteFunc(former, func(id string) bool { return listed[id] }), idsPerCall) {
		filters = append(filters, url.Values{"physical_resource_id": ids})
	}
	for _, filter := range filters {
		more, err := c.list(ctx, s, filter)
		if err != nil {
			return nil, err
		}
		for _, r := range more {
			if !listed[r.ID] {
				listed[r.ID], all = true, append(all, r)
			}
		}
	}
	return all, nil
}

// created returns the IDs of all that was ever made in s, as far as its events go back and may be read.
func (c *cloud) created(ctx context.Context, s stack) (ids []string, _ error) {
	var answer struct {
		Events []struct {
			ID string `json:"physical_resource_id"`
		}
	}
	err := get(ctx, "Heat", c.heat, &answer, url.Values{"resource_action": {"CREATE"}, "resource_status": {"COMPLETE"}}, s.path("events")...)
	if errors.Is(err, errAbsent) || errors.Is(err, backends.ErrRefused) {
		return nil, nil
	}
	for _, event := range answer.Events {
		if event.ID != "" {
			ids = append(ids, event.ID)
		}
	}
	return ids, err
}
