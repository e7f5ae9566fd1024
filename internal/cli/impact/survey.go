package impact

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
)

// Survey lists objects in a cluster, and notes what it could not list. An operator may lack some
// rights, and an answer with a warning is better than none.
type Survey struct {
	Client kubernetes.Interface
	Unread []Unread
}

// Unread is a resource that could not be listed, so that an answer may be incomplete.
type Unread struct {
	Resource string `json:"resource"`
	Error    string `json:"error"`
}

// Warning returns a sentence for people.
func (u Unread) Warning() string {
	return fmt.Sprintf("Warning: could not read %s, so this may be incomplete: %s", u.Resource, u.Error)
}

// Each visits the items of a list, page by page, and reports whether it saw them all. If it did not,
// the survey notes the resource as unread.
func Each[Item, List runtime.Object](
	ctx context.Context,
	survey *Survey,
	resource string,
	list func(context.Context, metav1.ListOptions) (List, error),
	query metav1.ListOptions,
	visit func(Item),
) bool {
	pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, page)
	})
	err := pages.EachListItemWithAlloc(ctx, query, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
	if err != nil {
		survey.noteUnread(resource, err)
	}
	return err == nil
}

// noteUnread keeps only the first error of each resource.
func (s *Survey) noteUnread(resource string, err error) {
	noted := slices.ContainsFunc(s.Unread, func(u Unread) bool { return u.Resource == resource })
	if !noted {
		s.Unread = append(s.Unread, Unread{Resource: resource, Error: err.Error()})
	}
}
