package devices

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// hostsPeriod is how often the BareMetalHosts are listed.
const hostsPeriod = 10 * time.Second

// These are the schemes of Metal3's addresses. Each of Redfish's may also end in +https.
var (
	ipmiSchemes    = []string{"ipmi", "libvirt"}
	redfishSchemes = []string{
		"redfish", "redfish-virtualmedia", "redfish-uefihttp",
		"idrac-redfish", "idrac-virtualmedia", "ilo5-redfish", "ilo5-virtualmedia",
	}
)

// hostSource is the field bareMetalHosts of a device file.
type hostSource struct {
	hostQuery
	caFile reference
}

// hostQuery says which hosts may be read. The zero value is none.
type hostQuery struct{ namespace, selector string }

func readHostSource(field value, files *sideFiles) (hostSource, error) {
	if field.isNull() {
		return hostSource{}, nil
	}
	fields, err := field.fields("namespace", "selector", "caFile")
	if err != nil {
		return hostSource{}, err
	}
	var source hostSource
	source.namespace, err = readNamespace(fields["namespace"])
	if err != nil {
		return hostSource{}, err
	}
	source.selector, err = fields["selector"].text()
	if err != nil {
		return hostSource{}, err
	}
	if _, err := labels.Parse(source.selector); err != nil {
		return hostSource{}, fields["selector"].errorf("want a label selector, such as cluster=production")
	}
	source.caFile, err = files.addCAFile(fields["caFile"])
	return source, err
}

// hostList is the BareMetalHosts as they were last read.
type hostList struct {
	query  hostQuery
	items  []BareMetalHost
	readAt time.Time
	// err says that the latest read failed, which never means that there are none.
	err error
}

// refresh lists the hosts if that is due, and reports whether it has found anything new.
func (l *hostList) refresh(ctx context.Context, cluster Cluster, query hostQuery) bool {
	changed := query != l.query
	if changed {
		*l = hostList{query: query}
	}
	isDue := changed || time.Since(l.readAt) >= hostsPeriod
	if query == (hostQuery{}) || !isDue {
		return changed
	}
	items, err := cluster.ListHosts(ctx, query.namespace, query.selector)
	if err != nil {
		items = l.items
		err = fmt.Errorf("cannot list the BareMetalHosts of the namespace %s: %s",
			query.namespace, tidyMessage(err.Error()))
	}
	changed = changed || !sameError(err, l.err) || !slices.Equal(items, l.items)
	*l = hostList{query: query, items: items, readAt: time.Now(), err: err}
	return changed
}

// driverFor returns the driver for a host's BMC. Its errors do not quote the address, which may hold a password.
func (s hostSource) driverFor(host BareMetalHost, files *sideFiles) (driver, error) {
	if host.BMC.Address == "" || !isObjectName(host.BMC.CredentialsName) {
		return nil, errors.New("want spec.bmc.address and spec.bmc.credentialsName")
	}
	secretName := types.NamespacedName{Namespace: host.Namespace, Name: host.BMC.CredentialsName}
	credentials := credentials{secret: files.secrets.named(secretName)}

	address, err := host.BMC.url()
	if err != nil {
		return nil, err
	}
	scheme, transport, _ := strings.Cut(address.Scheme, "+")
	switch {
	case slices.Contains(ipmiSchemes, address.Scheme):
		return newIPMI(address.Host, credentials)
	case !slices.Contains(redfishSchemes, scheme):
		return nil, fmt.Errorf("spec.bmc.address: %s is neither IPMI nor Redfish; list its node under nodes", scheme)
	case transport != "" && transport != "https":
		return nil, fmt.Errorf("spec.bmc.address: +%s would send the password in clear text", transport)
	}
	system, err := hostSystemURL(address)
	if err != nil {
		return nil, err
	}
	r := newRedfish(files)
	r.url = system
	r.credentials = credentials
	r.insecureSkipVerify = host.BMC.DisableCertificateVerification
	if !r.insecureSkipVerify {
		r.caFile = s.caFile
	}
	return r, nil
}

func (b HostBMC) url() (*url.URL, error) {
	text := strings.TrimSpace(b.Address)
	if !strings.Contains(text, "://") {
		text = "ipmi://" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || strings.Contains(text, "@") {
		return nil, errors.New("spec.bmc.address: want the address of a BMC, with no user or password in it")
	}
	return address, nil
}

// location returns where the BMC is, even if we cannot speak its protocol. It is the zero value for a bad address.
func (b HostBMC) location() bmcAddress {
	address, err := b.url()
	if err != nil {
		return bmcAddress{}
	}
	location := bmcAddress{host: canonicalHost(address.Hostname(), address.Port())}
	if path := canonicalPath(address.Path); path != "/" && path != "/redfish/v1" {
		location.system = path
	}
	return location
}

// hostSystemURL returns the URL of a host's system. Metal3 lets a BMC with only one system leave that out.
func hostSystemURL(address *url.URL) (*url.URL, error) {
	system := &url.URL{Scheme: "https", Host: address.Host, Path: address.Path}
	path := canonicalPath(address.Path)
	switch {
	case path == "/", path == "/redfish/v1":
		system.Path = systemsPath
	case !systemPath.MatchString(path):
		return nil, errors.New("spec.bmc.address: want the path of one system, such as /redfish/v1/Systems/1")
	}
	return system, nil
}
