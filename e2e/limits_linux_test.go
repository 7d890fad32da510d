package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

func TestMoreResourcesThanDescriptors(t *testing.T) {
	t.Parallel()
	const resources, descriptors = 600, 256
	for name, c := range map[string]struct{ mode, keys string }{
		"onetime":           {"-onetime", ""},
		"onetime, verified": {"-onetime", "verify_cmd = 'true'\nreload_cmd = 'true'"},
		"watch":             {"-watch", "reload_cmd = 'true'"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, map[string]string{"values.yaml": "v: one", "templates/t": `{{getv "/v"}}`})
			for i := range resources {
				s.write(fmt.Sprintf("conf.d/%d.toml", i), fmt.Sprintf("[template]\nsrc = 't'\ndest = 'out/%d'\nkeys = ['/v']\n%s", i, c.keys))
			}
			confd := s.command(fileStore(c.mode)...)
			p := testserver.StartCmd(t, under(confd, "sh", "-ec", fmt.Sprintf(`ulimit -n %d; exec "$@"`, descriptors), "sh"))
			p.Await(func() error {
				must(t, equal("the count of errors", strings.Count(p.Log(), "ERROR"), 0))
				return equal("the count of updates", strings.Count(p.Log(), "has been updated"), resources)
			})
		})
	}
}
