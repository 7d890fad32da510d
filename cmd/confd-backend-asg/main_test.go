package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
)

func useEndpoint(t *testing.T, url string) {
	testserver.SetAWSEnv(t, url)
	t.Setenv("CONFD_REGION", "")
	t.Setenv("CONFD_PORT", "")
}

func keys(t *testing.T, prefixes ...string) map[string]string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testserver.Patience)
	defer cancel()
	got, err := asg().Keys(ctx, prefixes)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func wantError(ctx context.Context, t *testing.T, prefix, want string) {
	t.Helper()
	if _, err := asg().Keys(ctx, []string{prefix}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func elements(xml, name string) (values []string) {
	for _, match := range regexp.MustCompile("<"+name+">([^<]+)<").FindAllStringSubmatch(xml, -1) {
		values = append(values, match[1])
	}
	return values
}

func TestOnMoto(t *testing.T) {
	moto := testserver.StartMoto(t)
	useEndpoint(t, moto.URL)
	t.Setenv("CONFD_PORT", "8080")
	moto.Query("autoscaling", "CreateLaunchConfiguration", "LaunchConfigurationName", "c", "ImageId", "ami-12c6146b", "InstanceType", "t3.micro")
	for name, size := range map[string]string{"web": "3", "empty": "0", "shop/a b&c+d": "1"} {
		moto.Query("autoscaling", "CreateAutoScalingGroup", "AutoScalingGroupName", name, "LaunchConfigurationName", "c",
			"MinSize", "0", "MaxSize", "9", "DesiredCapacity", size, "AvailabilityZones.member.1", "us-east-1a",
			"Tags.member.1.Key", "Name", "Tags.member.1.Value", "front", "Tags.member.1.PropagateAtLaunch", "true")
	}
	ids := elements(moto.Query("autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1", "web"), "InstanceId")
	if got := keys(t, "/web"); len(ids) != 3 || len(got) != 3*5 {
		t.Fatalf("the instances %q gave %q", ids, got)
	}

	moto.Query("autoscaling", "SetInstanceHealth", "InstanceId", ids[1], "HealthStatus", "Unhealthy")
	moto.Query("autoscaling", "EnterStandby", "AutoScalingGroupName", "web", "InstanceIds.member.1", ids[2], "ShouldDecrementDesiredCapacity", "true")
	described, at := moto.Query("ec2", "DescribeInstances", "InstanceId.1", ids[0]), "/web/"+ids[0]
	want := map[string]string{
		at + "/address": elements(described, "privateIpAddress")[0], at + "/public_address": elements(described, "ipAddress")[0],
		at + "/port": "8080", at + "/zone": "us-east-1a", at + "/name": "front",
	}
	if got := keys(t, "/empty", "/web"); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := fmt.Sprint(keys(t, "/shop%2Fa b&c+d")); !strings.Contains(got, "/shop%2Fa b&c+d/i-") {
		t.Errorf("a group with an odd name gave %s", got)
	}
	wantError(t.Context(), t, "/wbe", `no Auto Scaling group "wbe" in us-east-1`)
	t.Setenv("CONFD_REGION", "eu-west-1")
	wantError(t.Context(), t, "/web", `no Auto Scaling group "web" in eu-west-1`)
}

// step is a request that must hold some text, and its answer.
type step struct {
	request string
	status  int
	answer  string
}

// play serves what moto cannot: pages, throttling and lag. The context ends at a request past the last step.
func play(t *testing.T, steps ...step) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		if len(steps) == 0 {
			cancel()
			<-r.Context().Done() // an empty answer could reach the client first
			return
		}
		if !strings.Contains(string(body), steps[0].request) {
			t.Errorf("got the request %s, want one with %s", body, steps[0].request)
		}
		if strings.Contains(steps[0].answer, "Response") {
			w.Header().Set("Content-Type", "text/xml")
		}
		w.WriteHeader(steps[0].status)
		fmt.Fprint(w, steps[0].answer)
		steps = steps[1:]
	}))
	t.Cleanup(server.Close)
	t.Cleanup(cancel)
	useEndpoint(t, server.URL)
	return ctx
}

func groupPage(inside string) string {
	return "<DescribeAutoScalingGroupsResponse><DescribeAutoScalingGroupsResult>" + inside +
		"</DescribeAutoScalingGroupsResult></DescribeAutoScalingGroupsResponse>"
}

func web(ids ...string) string {
	list := ""
	for _, id := range ids {
		list += "<member><InstanceId>" + id + "</InstanceId><LifecycleState>InService</LifecycleState><HealthStatus>Healthy</HealthStatus></member>"
	}
	return groupPage("<AutoScalingGroups><member><AutoScalingGroupName>web</AutoScalingGroupName><Instances>" + list + "</Instances></member></AutoScalingGroups>")
}

func instancePage(id, state, next string) string {
	return "<DescribeInstancesResponse><reservationSet><item><instancesSet><item><instanceId>" + id + "</instanceId><instanceState><name>" + state +
		"</name></instanceState><ipv6Address>fd00::1</ipv6Address></item></instancesSet></item></reservationSet><nextToken>" + next + "</nextToken></DescribeInstancesResponse>"
}

func TestPagesThrottlingAndLag(t *testing.T) {
	play(t,
		step{"Groups", 400, "<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>"},
		step{"Groups", 200, groupPage("<NextToken>g2</NextToken>")},
		step{"NextToken=g2", 200, web("i-late", "i-dead", "i-left")},
		step{"Value.3=i-left", 200, instancePage("i-dead", "terminated", "")},
		step{"Groups", 200, web("i-late", "i-dead")},
		step{"Instances", 200, instancePage("i-dead", "terminated", "e2")},
		step{"NextToken=e2", 200, instancePage("i-late", "running", "")},
	)
	want := map[string]string{"/web/i-late/address": "fd00::1", "/web/i-late/ipv6_address": "fd00::1"}
	if got := keys(t, "/web"); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFailuresAreNotEmptyGroups(t *testing.T) {
	const denied = "<Response><Errors><Error><Code>UnauthorizedOperation</Code><Message>s3cret</Message></Error></Errors></Response>"
	for want, answer := range map[string]step{
		"i-1 is in service": {"", 200, "<DescribeInstancesResponse/>"},
		"not from AWS":      {"Instances", 200, "<html>s3cret</html>"},
		"HTTP 503":          {"Instances", 503, "s3cret"},
		"us-east-1: UnauthorizedOperation for DescribeInstances; allow it": {"", 403, denied},
	} {
		steps := []step{{"Groups", 200, web("i-1")}, answer}
		if answer.request == "Instances" { // the SDK tries three times
			steps = append(steps, answer, answer)
		}
		wantError(play(t, steps...), t, "/web", want)
	}
}

func TestRefusals(t *testing.T) {
	for code, want := range map[string]bool{"AccessDenied": true, "ExpiredToken": true, "InvalidClientTokenId": true, "InvalidNextToken": false} {
		refusal := step{"Groups", 400, "<ErrorResponse><Error><Code>" + code + "</Code></Error></ErrorResponse>"}
		ctx := play(t, refusal, refusal, refusal) // the SDK asks again if a token has expired
		if _, err := read(ctx, []string{"web"}); err == nil || errors.Is(err, backends.ErrRefused) != want {
			t.Errorf("%s gives %v; want a refusal: %t", code, err, want)
		}
	}
}

func TestEndpointOfOneService(t *testing.T) {
	play(t, step{"Groups", 200, web()})
	t.Setenv("AWS_ENDPOINT_URL_AUTO_SCALING", os.Getenv("AWS_ENDPOINT_URL"))
	t.Setenv("AWS_ENDPOINT_URL", "http://"+testserver.Addr(t))
	if got := keys(t, "/web"); len(got) != 0 {
		t.Errorf("got %q", got)
	}
}
