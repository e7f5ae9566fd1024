package nodelifecycle

import (
	basemetrics "k8s.io/component-base/metrics"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

func (c *Controller) addFencing(*options.Options, func(basemetrics.Registerable) error) error {
	return nil
}
