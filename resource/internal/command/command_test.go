package command

import (
	"fmt"
	"strings"
	"testing"
)

func TestALongListOfFilesGoesOnStandardInput(t *testing.T) {
	var files []string
	for i := range 3000 {
		files = append(files, fmt.Sprintf("/etc/nginx/conf.d/%d.conf", i))
	}
	c := WithFiles("reload", 0, files)
	if c.Env[0] != "CONFD_CHANGED_FILES=-" || c.Stdin != strings.Join(files, "\n")+"\n" {
		t.Errorf("the variable is %.40q, with %d bytes of input", c.Env[0], len(c.Stdin))
	}
}
