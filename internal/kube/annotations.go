package kube

import (
	"maps"
	"strings"
)

const (
	// AnnotationPrefix starts the key of each annotation that is ours.
	AnnotationPrefix = "node-lifecycle-manager.io/"
	// SwappedAtAnnotation says when one lifecycle NoExecute taint last replaced the other.
	SwappedAtAnnotation = AnnotationPrefix + "taint-swapped-at"
	// KuredAnnotation is on a Node while kured, the reboot daemon, reboots it.
	KuredAnnotation = "weave.works/kured-reboot-in-progress"
)

// trimAnnotations keeps the annotations that decisions use. Nearly every Node has none, and so gets no map.
func trimAnnotations(all map[string]string) map[string]string {
	var kept map[string]string
	for key, value := range all {
		if !strings.HasPrefix(key, AnnotationPrefix) && key != KuredAnnotation {
			continue
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[key] = value
	}
	return kept
}

// PatchAnnotations returns a copy of annotations with some changes. An empty value removes its key.
func PatchAnnotations(annotations, changes map[string]string) map[string]string {
	patched := map[string]string{}
	maps.Copy(patched, annotations)
	for key, value := range changes {
		if value == "" {
			delete(patched, key)
		} else {
			patched[key] = value
		}
	}
	return patched
}
