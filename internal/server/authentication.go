package server

import (
	"context"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
)

const (
	// authenticationConfigMap is where the API server publishes its client CAs and its front proxy's settings.
	authenticationConfigMap = "extension-apiserver-authentication"
	lookupTimeout           = 10 * time.Second
	// noTimeout is for a client that watches.
	noTimeout = 0
)

// These are the library's sources of trust, under names that fit a line.
type (
	caProvider       = dynamiccertificates.CAContentProvider
	frontProxyConfig = authenticatorfactory.RequestHeaderConfig
)

// withAuthentication returns a handler that tells next who a client is: by its token, its certificate
// or a front proxy's headers. The CAs are kept up to date until ctx ends.
func (d delegation) withAuthentication(ctx context.Context, next http.Handler) (http.Handler, error) {
	o := d.authentication
	client, err := d.client(o.RemoteKubeConfigFile, noTimeout)
	if err != nil {
		return nil, err
	}
	if err := d.checkConfigMapAccess(ctx, client); err != nil {
		return nil, err
	}
	clientCA, err := d.clientCA(ctx, client)
	if err != nil {
		return nil, err
	}
	frontProxy, err := d.frontProxy(ctx, client)
	if err != nil {
		return nil, err
	}
	config := authenticatorfactory.DelegatingAuthenticatorConfig{
		Anonymous:                          o.Anonymous,
		CacheTTL:                           o.CacheTTL,
		WebhookRetryBackoff:                o.WebhookRetryBackoff,
		TokenAccessReviewClient:            client.AuthenticationV1(),
		TokenAccessReviewTimeout:           o.TokenRequestTimeout,
		ClientCertificateCAContentProvider: clientCA,
		RequestHeaderConfig:                frontProxy,
	}
	authenticator, _, err := config.New()
	if err != nil {
		return nil, err
	}
	return filters.WithAuthentication(next, authenticator, filters.Unauthorized(scheme.Codecs), nil, frontProxy), nil
}

// checkConfigMapAccess fails if the API server's ConfigMap is needed and cannot be read. The library's
// watches of that ConfigMap would only keep trying.
func (d delegation) checkConfigMapAccess(ctx context.Context, client kubernetes.Interface) error {
	o := d.authentication
	if o.SkipInClusterLookup || o.RequestHeader.ClientCAFile != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	_, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, authenticationConfigMap, metav1.GetOptions{})
	tolerated := apierrors.IsForbidden(err) && o.TolerateInClusterLookupFailure
	if tolerated || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// clientCA returns the CA of --client-ca-file, or else the one that the API server publishes. It returns
// nil if no client certificate is to be believed.
func (d delegation) clientCA(ctx context.Context, client kubernetes.Interface) (caProvider, error) {
	o := d.authentication
	if o.ClientCert.ClientCA == "" && !o.SkipInClusterLookup {
		return publishedCA(ctx, client, "client-ca-file")
	}
	ca, err := o.ClientCert.GetClientCAContentProvider()
	if err != nil {
		return nil, err
	}
	keepUpToDate(ctx, ca)
	return ca, nil
}

// frontProxy returns the settings of the --requestheader flags, or else those that the API server
// publishes. It returns nil if no proxy may name a client in its headers.
func (d delegation) frontProxy(ctx context.Context, client kubernetes.Interface) (*frontProxyConfig, error) {
	o := d.authentication
	if o.RequestHeader.ClientCAFile == "" && !o.SkipInClusterLookup {
		return publishedFrontProxy(ctx, client)
	}
	config, err := o.RequestHeader.ToAuthenticationRequestHeaderConfig()
	if err != nil {
		return nil, err
	}
	if config != nil {
		keepUpToDate(ctx, config.CAContentProvider)
	}
	return config, nil
}

func publishedFrontProxy(ctx context.Context, client kubernetes.Interface) (*frontProxyConfig, error) {
	ca, err := publishedCA(ctx, client, "requestheader-client-ca-file")
	if err != nil {
		return nil, err
	}
	// This controller names no header until it has read the ConfigMap, so until then no proxy is believed.
	published := headerrequest.NewRequestHeaderAuthRequestController(
		authenticationConfigMap, metav1.NamespaceSystem, client,
		"requestheader-username-headers",
		"requestheader-uid-headers",
		"requestheader-group-headers",
		"requestheader-extra-headers-prefix",
		"requestheader-allowed-names",
	)
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if err := published.RunOnce(lookup); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot read the front proxy's settings yet")
	}
	go published.Run(ctx, 1)

	return &frontProxyConfig{
		CAContentProvider:   ca,
		AllowedClientNames:  headerrequest.StringSliceProviderFunc(published.AllowedClientNames),
		UsernameHeaders:     headerrequest.StringSliceProviderFunc(published.UsernameHeaders),
		UIDHeaders:          headerrequest.StringSliceProviderFunc(published.UIDHeaders),
		GroupHeaders:        headerrequest.StringSliceProviderFunc(published.GroupHeaders),
		ExtraHeaderPrefixes: headerrequest.StringSliceProviderFunc(published.ExtraHeaderPrefixes),
	}, nil
}

// publishedCA returns the CA under one key of the API server's ConfigMap.
func publishedCA(ctx context.Context, client kubernetes.Interface, key string) (caProvider, error) {
	ca, err := dynamiccertificates.NewDynamicCAFromConfigMapController(
		key, metav1.NamespaceSystem, authenticationConfigMap, key, client)
	if err != nil {
		return nil, err
	}
	keepUpToDate(ctx, ca)
	return ca, nil
}

// keepUpToDate has a CA follow its file or ConfigMap until ctx ends.
func keepUpToDate(ctx context.Context, ca caProvider) {
	if runner, ok := ca.(dynamiccertificates.ControllerRunner); ok {
		go runner.Run(ctx, 1)
	}
}
