// Package headstart gives work to the processor that would be idle while the libraries of confd
// initialise. It is imported for that effect. Go initialises a package soon after its imports,
// so it must import little. It saves -onetime a tenth of its time, and nothing depends on it.
package headstart
