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

// Reviews have a rate limit of their own, so that scrapes and work on nodes cannot starve each other.
const (
	reviewQPS   = 200
	reviewBurst = 400
)

// delegation leaves authentication and authorization to the API server. It does not use the
// options' ApplyTo methods, which can reach a server only through one kubeconfig file.
type delegation struct {
	authentication *serveroptions.DelegatingAuthenticationOptions
	authorization  *serveroptions.DelegatingAuthorizationOptions
	// manager is the client configuration for whichever of the two has no kubeconfig of its own.
	manager *rest.Config
}

// guard returns routes behind authentication and authorization. If it fails, it leaves nothing running.
func (d delegation) guard(ctx context.Context, routes http.Handler) (http.Handler, error) {
	authz, err := d.authorizer()
	if err != nil {
		return nil, err
	}
	// Each filter wraps the one before, so a request meets them from last to first.
	handler := filters.WithAuthorization(routes, authz, scheme.Codecs)

	caCtx, stopCAs := context.WithCancel(ctx)
	handler, err = d.withAuthentication(caCtx, handler)
	if err != nil {
		stopCAs()
		return nil, err
	}
	context.AfterFunc(ctx, stopCAs)

	handler = filters.WithRequestInfo(handler, &request.RequestInfoFactory{})
	return filters.WithCacheControl(handler), nil
}

// authorizer lets the privileged groups in, and asks the API server about everyone else. It knows
// nothing of the open paths, which the gate answers.
func (d delegation) authorizer() (authorizer.Authorizer, error) {
	o := d.authorization
	client, err := d.client(o.RemoteKubeConfigFile, o.ClientTimeout)
	if err != nil {
		return nil, err
	}
	config := authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: client.AuthorizationV1(),
		WebhookRetryBackoff:       o.WebhookRetryBackoff,
		AllowCacheTTL:             o.AllowCacheTTL,
		DenyCacheTTL:              o.DenyCacheTTL,
	}
	reviews, err := config.New()
	if err != nil {
		return nil, err
	}
	privileged := authorizerfactory.NewPrivilegedGroups(o.AlwaysAllowGroups...)
	return union.New(
		union.NamedAuthorizer{AuthorizerName: "privileged-groups", Authorizer: privileged},
		union.NamedAuthorizer{AuthorizerName: "api-server", Authorizer: reviews},
	)
}

// client returns a client for reviews. Without a kubeconfig, it has the manager's server and credentials.
func (d delegation) client(kubeconfig string, timeout time.Duration) (kubernetes.Interface, error) {
	config := rest.CopyConfig(d.manager)
	if kubeconfig != "" {
		own, err := loadKubeconfig(kubeconfig)
		if err != nil {
			return nil, err
		}
		config = own
	}
	config.RateLimiter = nil
	config.QPS = reviewQPS
	config.Burst = reviewBurst
	config.Timeout = timeout
	return kubernetes.NewForConfig(config)
}

func loadKubeconfig(path string) (*rest.Config, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
}
