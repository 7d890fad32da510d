package main

import (
	"slices"
	"strings"
)

// services are those that Heat has types of its own for, as in OS::Neutron::Port.
var services = []string{
	"Aodh", "Barbican", "Blazar", "Ceilometer", "Cinder", "Designate", "Glance", "Heat", "Ironic", "Keystone", "Magnum", "Manila",
	"Mistral", "Monasca", "Neutron", "Nova", "Octavia", "Sahara", "Senlin", "Swift", "Trove", "Vitrage", "Zaqar", "Zun",
}

// mayBeServer reports whether Nova should be asked about r. Heat lists the type that the template
// names, which a registry that the user cannot read may map to a server, so only Nova can tell.
func (r resource) mayBeServer() bool {
	if r.ID == "" || strings.ContainsAny(r.ID, "/:. ") {
		return false
	}
	switch parts := strings.Split(r.Type, "::"); {
	case r.Type == "OS::Nova::Server", r.Type == "AWS::EC2::Instance", r.Type == "OS::Heat::ScaledResource":
		return true
	case len(parts) > 2:
		return parts[0] != "AWS" && (parts[0] != "OS" || !slices.Contains(services, parts[1]))
	}
	return true
}
