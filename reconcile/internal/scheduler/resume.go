package scheduler

import "time"

// ResumeExplainer is Explainer for a survey that goes on across changes. A shortage that earlier,
// which may be nil, has worked out is not worked out again, and so is as old as the survey.
func (s *Scheduler) ResumeExplainer(earlier *Explainer, now time.Time) *Explainer {
	explainer := s.Explainer(now)
	if earlier != nil {
		explainer.shortages = earlier.shortages
	}
	return explainer
}
