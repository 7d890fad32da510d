package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/confd/confd/internal/awsconn"
	"github.com/confd/confd/internal/members"
)

// How many names and filter values one call takes.
const (
	groupsPerCall    = 50
	instancesPerCall = 200
)

type client struct {
	conn              *awsconn.Conn
	describeGroups    awsconn.Method[autoscaling.DescribeAutoScalingGroupsInput, autoscaling.DescribeAutoScalingGroupsOutput, autoscaling.Options]
	describeInstances awsconn.Method[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput, ec2.Options]
}

func read(ctx context.Context, groups []string) (map[string][]members.Member, error) {
	conn, err := awsconn.Open("Auto Scaling", os.Getenv("CONFD_REGION"), nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	c := &client{conn, autoscaling.NewFromConfig(conn.Config).DescribeAutoScalingGroups, ec2.NewFromConfig(conn.Config).DescribeInstances}
	// Each try asks Auto Scaling again, since an instance that EC2 lacks may have left its group.
	return members.Retry(ctx, func() (map[string][]members.Member, error) { return c.members(ctx, groups) })
}

// awsName undoes the %2F that stands for a slash. A name that is no valid escaping is taken as it is.
func awsName(group string) string {
	if name, err := url.PathUnescape(group); err == nil {
		return name
	}
	return group
}

func (c *client) members(ctx context.Context, groups []string) (map[string][]members.Member, error) {
	serving, err := c.serving(ctx, groups)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		if _, ok := serving[awsName(group)]; !ok {
			return nil, fmt.Errorf("there is no Auto Scaling group %q in %s; check the name, the region and the account", awsName(group), c.conn.Config.Region)
		}
	}
	instances, err := c.instances(ctx, slices.Concat(slices.Collect(maps.Values(serving))...))
	if err != nil {
		return nil, err
	}
	found := map[string][]members.Member{}
	for _, group := range groups {
		for _, id := range serving[awsName(group)] {
			switch i := instances[id]; {
			case down(i):
			case member(i).Address == "":
				return nil, members.Passing(fmt.Errorf("%s is in service in %q, but EC2 shows no address for it yet", id, awsName(group)))
			default:
				found[group] = append(found[group], member(i))
			}
		}
	}
	return found, nil
}

// serving returns the IDs of the healthy instances in service, for each group that exists.
func (c *client) serving(ctx context.Context, groups []string) (map[string][]string, error) {
	ids := map[string][]string{}
	for chunk := range slices.Chunk(groups, groupsPerCall) {
		in := &autoscaling.DescribeAutoScalingGroupsInput{}
		for _, group := range chunk {
			in.AutoScalingGroupNames = append(in.AutoScalingGroupNames, awsName(group))
		}
		for more := true; more; more = aws.ToString(in.NextToken) != "" {
			page, err := awsconn.Call(ctx, c.conn, c.describeGroups, in)
			if err != nil {
				return nil, err
			}
			for _, g := range page.AutoScalingGroups {
				var healthy []string
				for _, i := range g.Instances {
					// The API reference spells it both "Healthy" and "HEALTHY".
					if i.LifecycleState == "InService" && strings.EqualFold(aws.ToString(i.HealthStatus), "Healthy") {
						healthy = append(healthy, aws.ToString(i.InstanceId))
					}
				}
				ids[aws.ToString(g.AutoScalingGroupName)] = healthy
			}
			in.NextToken = page.NextToken
		}
	}
	return ids, nil
}

// instances asks with a filter, which unlike a list of IDs does not fail for one that is unknown.
func (c *client) instances(ctx context.Context, ids []string) (map[string]types.Instance, error) {
	found := map[string]types.Instance{}
	for chunk := range slices.Chunk(ids, instancesPerCall) {
		in := &ec2.DescribeInstancesInput{Filters: []types.Filter{{Name: aws.String("instance-id"), Values: chunk}}, MaxResults: aws.Int32(1000)}
		for more := true; more; more = aws.ToString(in.NextToken) != "" {
			page, err := awsconn.Call(ctx, c.conn, c.describeInstances, in)
			if err != nil {
				return nil, err
			}
			for _, reservation := range page.Reservations {
				for _, i := range reservation.Instances {
					found[aws.ToString(i.InstanceId)] = i
				}
			}
			in.NextToken = page.NextToken
		}
	}
	return found, nil
}

// down reports whether EC2 knows what Auto Scaling has yet to notice.
func down(i types.Instance) bool {
	return i.State != nil && slices.Contains([]types.InstanceStateName{"shutting-down", "terminated", "stopping", "stopped"}, i.State.Name)
}

func member(i types.Instance) members.Member {
	m := members.Member{ID: aws.ToString(i.InstanceId), PublicAddress: aws.ToString(i.PublicIpAddress), IPv6Address: aws.ToString(i.Ipv6Address)}
	m.Address = cmp.Or(aws.ToString(i.PrivateIpAddress), m.IPv6Address)
	if i.Placement != nil {
		m.Zone = aws.ToString(i.Placement.AvailabilityZone)
	}
	for _, tag := range i.Tags {
		if aws.ToString(tag.Key) == "Name" {
			m.Name = aws.ToString(tag.Value)
		}
	}
	return m
}
