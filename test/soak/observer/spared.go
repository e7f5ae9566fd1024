package observer

// countSpared counts the pods that a policy has protected through their node's silence, which ends now.
func (o *Observer) countSpared(node nodeState) {
	all := o.settingsOf(node.Name)
	for _, pod := range o.pods {
		if pod.Spec.NodeName != node.Name || pod.DeletionTimestamp != nil {
			continue
		}
		if podReady(pod) && all.surely(settings.keepsPodsReady) {
			o.actions[PodKeptReady]++
		}
		if _, doomed := all.firstEviction(pod, node); !doomed && o.dueWithoutPolicy(pod, node) {
			o.actions[PodKeptByNever]++
		}
	}
}
