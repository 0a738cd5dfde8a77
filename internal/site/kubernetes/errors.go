package kubernetes

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth/berth/internal/model"
)

// unlessForbidden takes what the user may not see for nothing.
func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// explain adds the remedy to an error of the API server's.
func explain(err error) error {
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server does not accept the kubeconfig's credentials (%w); renew them", err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; ask for that right, or name another namespace under the site's queues", err)
	}
	return err
}

// refusal sorts the errors of a submission. Only the API server's own no is certain.
func refusal(err error) error {
	kind := model.FaultOther
	switch {
	case apierrors.IsTooManyRequests(err), apierrors.IsForbidden(err) && overQuota(err.Error()):
		return model.Faultf(model.FaultBusy, "%v", err)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		kind = model.FaultImpossible
	case apierrors.IsUnauthorized(err):
		kind = model.FaultRefused
	}
	return model.Faultf(kind, "%v", explain(err))
}

func overQuota(message string) bool {
	return strings.Contains(message, "exceeded quota") || strings.Contains(message, "status unknown for quota")
}
