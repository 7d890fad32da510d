// Command etcd37 is the etcd 3.7 server that the tests run. It is a module of
// its own so that the server's dependencies stay out of confd's.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
