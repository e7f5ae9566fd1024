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
	// authenticationConfigMap is where the API server publishes its client CAs.
	authenticationConfigMap = "extension-apiserver-authentication"
	lookupTimeout           = 10 * time.Second
)

// authenticate tells next who a client is: by its token, its certificate or a front proxy's headers.
func (d delegation) authenticate(ctx context.Context, next http.Handler) (handler http.Handler, err error) {
	// A failed attempt must not leave behind what follows the certificates.
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			stop()
		}
	}()
	o := d.authentication
	client, err := d.client(o.RemoteKubeConfigFile, 0) // A timeout would cut the watches short.
	if err != nil {
		return nil, err
	}
	if err := d.tryLookup(ctx, client); err != nil {
		return nil, err
	}
	config := authenticatorfactory.DelegatingAuthenticatorConfig{
		Anonymous: o.Anonymous, CacheTTL: o.CacheTTL, WebhookRetryBackoff: o.WebhookRetryBackoff,
		TokenAccessReviewClient: client.AuthenticationV1(), TokenAccessReviewTimeout: o.TokenRequestTimeout,
	}
	if config.ClientCertificateCAContentProvider, err = d.clientCA(ctx, client); err != nil {
		return nil, err
	}
	if config.RequestHeaderConfig, err = d.frontProxy(ctx, client); err != nil {
		return nil, err
	}
	authenticator, _, err := config.New()
	if err != nil {
		return nil, err
	}
	return filters.WithAuthentication(next, authenticator, filters.Unauthorized(scheme.Codecs), nil, config.RequestHeaderConfig), nil
}

// tryLookup fails where what follows the ConfigMap would only keep trying.
func (d delegation) tryLookup(ctx context.Context, client kubernetes.Interface) error {
	o := d.authentication
	if o.SkipInClusterLookup || o.RequestHeader.ClientCAFile != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	_, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, authenticationConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && o.TolerateInClusterLookupFailure {
		return nil
	}
	return err
}

// clientCA returns nil if no client certificate is to be believed.
func (d delegation) clientCA(ctx context.Context, client kubernetes.Interface) (dynamiccertificates.CAContentProvider, error) {
	if o := d.authentication; o.ClientCert.ClientCA != "" || o.SkipInClusterLookup {
		ca, err := o.ClientCert.GetClientCAContentProvider()
		if err == nil {
			follow(ctx, ca)
		}
		return ca, err
	}
	return publishedCA(ctx, client, "client-ca-file")
}

// frontProxy returns nil if no proxy may name a client in its headers.
func (d delegation) frontProxy(ctx context.Context, client kubernetes.Interface) (*authenticatorfactory.RequestHeaderConfig, error) {
	if o := d.authentication; o.RequestHeader.ClientCAFile != "" || o.SkipInClusterLookup {
		config, err := o.RequestHeader.ToAuthenticationRequestHeaderConfig()
		if config != nil {
			follow(ctx, config.CAContentProvider)
		}
		return config, err
	}
	ca, err := publishedCA(ctx, client, "requestheader-client-ca-file")
	if err != nil {
		return nil, err
	}
	// It names no header until it has read the ConfigMap, and so believes nobody.
	published := headerrequest.NewRequestHeaderAuthRequestController(authenticationConfigMap, metav1.NamespaceSystem, client,
		"requestheader-username-headers", "requestheader-uid-headers", "requestheader-group-headers",
		"requestheader-extra-headers-prefix", "requestheader-allowed-names")
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if err := published.RunOnce(lookup); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot read the front proxy's settings yet")
	}
	go published.Run(ctx, 1)
	type live = headerrequest.StringSliceProviderFunc
	return &authenticatorfactory.RequestHeaderConfig{
		CAContentProvider: ca, AllowedClientNames: live(published.AllowedClientNames),
		UsernameHeaders: live(published.UsernameHeaders), UIDHeaders: live(published.UIDHeaders),
		GroupHeaders: live(published.GroupHeaders), ExtraHeaderPrefixes: live(published.ExtraHeaderPrefixes),
	}, nil
}

func publishedCA(ctx context.Context, client kubernetes.Interface, key string) (dynamiccertificates.CAContentProvider, error) {
	ca, err := dynamiccertificates.NewDynamicCAFromConfigMapController(key, metav1.NamespaceSystem, authenticationConfigMap, key, client)
	if err != nil {
		return nil, err
	}
	follow(ctx, ca)
	return ca, nil
}

// follow keeps a CA up to date with its file or ConfigMap.
func follow(ctx context.Context, ca dynamiccertificates.CAContentProvider) {
	if runner, ok := ca.(dynamiccertificates.ControllerRunner); ok {
		go runner.Run(ctx, 1)
	}
}
