package server

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/authorization/union"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"
	serveroptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Reviews have a budget of their own, so that scrapes and node work cannot starve each other.
const reviewQPS, reviewBurst = 200, 400

// delegation leaves authentication and authorization to the API server. It does not use the
// options' ApplyTo methods, which can reach a server only through one kubeconfig file.
type delegation struct {
	authentication *serveroptions.DelegatingAuthenticationOptions
	authorization  *serveroptions.DelegatingAuthorizationOptions
	// manager is the client configuration for whichever of the two has no kubeconfig of its own.
	manager *rest.Config
}

// guard returns routes behind authentication and authorization.
func (d delegation) guard(ctx context.Context, routes http.Handler) (http.Handler, error) {
	authz, err := d.authorizer()
	if err != nil {
		return nil, err
	}
	handler, err := d.authenticate(ctx, filters.WithAuthorization(routes, authz, scheme.Codecs))
	if err != nil {
		return nil, err
	}
	return filters.WithCacheControl(filters.WithRequestInfo(handler, &request.RequestInfoFactory{})), nil
}

// authorizer knows nothing of the open paths: the gate answers those.
func (d delegation) authorizer() (authorizer.Authorizer, error) {
	o := d.authorization
	client, err := d.client(o.RemoteKubeConfigFile, o.ClientTimeout)
	if err != nil {
		return nil, err
	}
	reviews, err := authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: client.AuthorizationV1(), WebhookRetryBackoff: o.WebhookRetryBackoff,
		AllowCacheTTL: o.AllowCacheTTL, DenyCacheTTL: o.DenyCacheTTL,
	}.New()
	if err != nil {
		return nil, err
	}
	return union.New(
		union.NamedAuthorizer{AuthorizerName: "privileged-groups", Authorizer: authorizerfactory.NewPrivilegedGroups(o.AlwaysAllowGroups...)},
		union.NamedAuthorizer{AuthorizerName: "api-server", Authorizer: reviews},
	)
}

func (d delegation) client(kubeconfig string, timeout time.Duration) (kubernetes.Interface, error) {
	config := rest.CopyConfig(d.manager)
	if kubeconfig != "" {
		var err error
		if config, err = loadKubeconfig(kubeconfig); err != nil {
			return nil, err
		}
	}
	config.QPS, config.Burst, config.RateLimiter, config.Timeout = reviewQPS, reviewBurst, nil, timeout
	return kubernetes.NewForConfig(config)
}

func loadKubeconfig(path string) (*rest.Config, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
}
