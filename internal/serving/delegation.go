package serving

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	serveroptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	// authenticationConfigMap is where the API server publishes its client CAs.
	authenticationConfigMap = "extension-apiserver-authentication"
	lookupTimeout           = 10 * time.Second
)

// delegation leaves authentication and authorization to the API server.
type delegation struct {
	authentication serveroptions.DelegatingAuthenticationOptions
	authorization  serveroptions.DelegatingAuthorizationOptions
}

func (o *Options) delegation(kubeconfig string) delegation {
	d := delegation{*o.authentication, *o.authorization}
	d.authentication.RemoteKubeConfigFile = cmp.Or(d.authentication.RemoteKubeConfigFile, kubeconfig)
	d.authorization.RemoteKubeConfigFile = cmp.Or(d.authorization.RemoteKubeConfigFile, kubeconfig)
	return d
}

// guard returns routes behind authentication and authorization.
func (d delegation) guard(ctx context.Context, routes http.Handler) (http.Handler, error) {
	if err := d.tryLookup(ctx); err != nil {
		return nil, err
	}
	var (
		authn server.AuthenticationInfo
		authz server.AuthorizationInfo
		trust server.SecureServingInfo
	)
	if err := d.authorization.ApplyTo(&authz); err != nil {
		return nil, err
	}
	if err := d.authentication.ApplyTo(&authn, &trust, nil); err != nil {
		return nil, err
	}
	if clientCAs, ok := trust.ClientCA.(dynamiccertificates.ControllerRunner); ok {
		go clientCAs.Run(ctx, 1)
	}
	handler := filters.WithAuthorization(routes, authz.Authorizer, scheme.Codecs)
	handler = filters.WithAuthentication(handler, authn.Authenticator, filters.Unauthorized(scheme.Codecs), nil, authn.RequestHeaderConfig)
	handler = filters.WithRequestInfo(handler, &request.RequestInfoFactory{})
	return filters.WithCacheControl(handler), nil
}

// tryLookup makes the request that ApplyTo is about to make. ApplyTo is unfit
// for a retry loop: it has no timeout, and each failure leaks goroutines.
func (d delegation) tryLookup(ctx context.Context) error {
	if d.authentication.SkipInClusterLookup || d.authentication.RequestHeader.ClientCAFile != "" {
		return nil
	}
	client, err := newClient(d.authentication.RemoteKubeConfigFile)
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil // nobody to ask: every client without a locally known CA is anonymous
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	_, err = client.ConfigMaps(metav1.NamespaceSystem).Get(ctx, authenticationConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && d.authentication.TolerateInClusterLookupFailure {
		return nil
	}
	return err
}

func newClient(kubeconfig string) (*corev1client.CoreV1Client, error) {
	load := rest.InClusterConfig
	if kubeconfig != "" {
		rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}
		load = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig
	}
	config, err := load()
	if err != nil {
		return nil, err
	}
	return corev1client.NewForConfig(config)
}
