package simulate

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const day = 24 * time.Hour

// story is a workload on nodes of 8 GPUs, in which a job named large waits among others.
type story struct {
	configuration string
	nodes         int
	rows          strings.Builder
}

// add writes a job. Its extras are its replicas, its time limit, its queue and its user.
func (s *story) add(name string, submit, duration time.Duration, gpus int, extras string) {
	fmt.Fprintf(&s.rows, "%s,%ds,%ds,%d,%s\n", name, int(submit.Seconds()), int(duration.Seconds()), gpus, extras)
}

func (s *story) options(t *testing.T) Options {
	fleet := "name,cpu,memory,gpu\n"
	for index := range s.nodes {
		fleet += fmt.Sprintf("n%02d,64,512GiB,8\n", index)
	}
	return load(t, "cluster {}\n"+s.configuration, fleet, "name,submit,duration,gpu,replicas,time_limit,queue,user\n"+s.rows.String())
}

// play returns when the large job starts, and how many jobs have finished before that and by a deadline.
func (s *story) play(t *testing.T, deadline time.Duration) (start time.Duration, finished int) {
	options := s.options(t)
	options.Event = func(event Event) error {
		at := time.Duration(event.Time * float64(time.Second))
		if event.Kind == Start && event.Job == "large" {
			start = at
		}
		if event.Kind == Finish && start == 0 && at <= deadline {
			finished++
		}
		return nil
	}
	must(Run(t.Context(), options))(t)
	if start == 0 {
		t.Fatal("the large job never starts")
	}
	return start, finished
}

func TestALargeJobGetsItsLimitUnderAStreamOfSmallOnes(t *testing.T) {
	for _, limit := range []string{"limit", "user_limit"} {
		for _, arrival := range []time.Duration{time.Minute, 26 * time.Minute, 29 * time.Minute} {
			s := story{configuration: fmt.Sprintf(`queue "lab" { %s = { gpu = 8 } }`, limit), nodes: 4}
			for index := range 96 {
				s.add("", time.Duration(index)*30*time.Minute, time.Hour, 1, "1,,lab,ann")
			}
			s.add("large", arrival, time.Hour, 8, "1,,lab,ann")
			if start, _ := s.play(t, 0); start-arrival > 65*time.Minute {
				t.Errorf("under a %s, it arrives at %s and starts at %s", limit, arrival, start)
			}
		}
	}
}

func TestALargeJobIsNotStarvedByStreamsOfOthers(t *testing.T) {
	for name, test := range map[string]struct {
		configuration, stream string
		replicas              int
	}{
		"other users":               {`queue "lab" {}`, "lab,bob", 2},
		"another queue":             {"queue \"lab\" {}\nqueue \"other\" {}", "other,bob", 2},
		"other users under a limit": {`queue "lab" { limit = { gpu = 8 } }`, "lab,bob", 1},
	} {
		s := story{configuration: test.configuration, nodes: 2}
		s.add("notebook", 0, 7*day, 0, "1,,lab,ann") // With it, the large job's turn is never first.
		for index := range 96 {
			s.add("", time.Duration(index)*30*time.Minute, time.Hour, 1, fmt.Sprint("1,,", test.stream, index%3))
		}
		s.add("large", 20*time.Minute, time.Hour, 8, fmt.Sprint(test.replicas, ",,lab,ann"))
		if start, _ := s.play(t, 0); start > 90*time.Minute {
			t.Errorf("beside %s, it starts at %s", name, start)
		}
	}
}

func TestALargeJobGetsItsGuaranteeUnderAStreamOfItsOwnQueue(t *testing.T) {
	s := story{configuration: "queue \"lab\" { guarantee = { gpu = 8 } }\nqueue \"guest\" {}", nodes: 2}
	for range 16 {
		s.add("", 0, 7*day, 1, "1,,guest,")
	}
	for index := range 96 {
		s.add("", time.Minute+time.Duration(index)*30*time.Minute, time.Hour, 1, "1,,lab,")
	}
	s.add("large", 20*time.Minute, time.Hour, 8, "1,,lab,")
	if start, _ := s.play(t, 0); start > 90*time.Minute {
		t.Errorf("it starts at %s", start)
	}
}

// timeLimits are the ways in which a notebook of 7 days, and the short jobs beside it, may have them.
var timeLimits = []struct{ name, configuration, notebook, short string }{
	{name: "none"},
	{name: "short jobs'", short: "30m"},
	{name: "notebook's", notebook: "7d"},
	{name: "both", notebook: "7d", short: "30m"},
	{name: "notebook's and queue's", notebook: "7d", configuration: `queue "default" { max_time_limit = "14d" }`},
	{name: "queue's", configuration: `queue "default" { default_time_limit = "14d" }`},
}

func TestAGangGetsPastANotebookWhereverThatIs(t *testing.T) {
	for _, limits := range timeLimits {
		t.Run(limits.name, func(t *testing.T) {
			t.Parallel()
			for _, gpus := range []int{1, 8} {
				for _, node := range []int{0, 1, 15} {
					for _, stagger := range []time.Duration{0, 14 * time.Second} {
						s, slots := story{configuration: limits.configuration, nodes: 16}, 128/gpus
						for index := range 8 * slots {
							submit := time.Duration(min(index, slots)*gpus) * stagger
							if index == node*slots/16 {
								s.add("notebook", submit, 7*day, gpus, "1,"+limits.notebook+",,")
							} else {
								s.add("", submit, 30*time.Minute, gpus, "1,"+limits.short+",,ann")
							}
						}
						arrival := 128*stagger + time.Second
						s.add("large", arrival, time.Hour, 8, "2,,,bob")
						if start, _ := s.play(t, 0); start-arrival > 2*time.Hour {
							t.Errorf("with jobs of %d GPUs %s apart, and the notebook on node %d, it waits %s", gpus, stagger, node, start-arrival)
						}
					}
				}
			}
		})
	}
}

func TestAGangThatNeedsTheNotebooksNodeLetsOthersWork(t *testing.T) {
	for _, limits := range timeLimits {
		t.Run(limits.name, func(t *testing.T) {
			t.Parallel()
			s := story{configuration: limits.configuration, nodes: 16}
			s.add("notebook", 0, 7*day, 1, "1,"+limits.notebook+",,")
			s.add("large", time.Second, time.Hour, 8, "16,,,")
			for submit := time.Minute; submit < 7*day+3*time.Hour; submit += time.Minute {
				s.add("", submit, 10*time.Minute, 1, "1,"+limits.short+",,")
			}
			start, finished := s.play(t, 6*day)
			if finished < 8600 || start > 7*day+time.Hour {
				t.Errorf("%d jobs finish in six days, and the gang starts at %s", finished, start)
			}
		})
	}
}

func TestAGangOutlastsJobsOfDays(t *testing.T) {
	for seed := range uint64(6) {
		s, random := story{nodes: 16}, rand.New(rand.NewPCG(seed, 0))
		for range 128 * 10 {
			s.add("", 0, day+time.Duration(random.Int64N(int64(2*day))), 1, "1,,,ann")
		}
		arrival := time.Duration(seed)*day + time.Second
		s.add("large", arrival, time.Hour, 8, "4,,,bob")
		if start, _ := s.play(t, 0); start-arrival > 4*day {
			t.Errorf("arriving at %s, it waits %s", arrival, start-arrival)
		}
	}
}

func TestHoldsKeepWeightedShares(t *testing.T) {
	for _, sizes := range [][2]int{{1, 8}, {8, 1}, {4, 8}} {
		s, random := story{configuration: "queue \"heavy\" { weight = 3 }\nqueue \"light\" {}", nodes: 8}, rand.New(rand.NewPCG(1, 0))
		for index, queue := range []string{"heavy", "light"} {
			for range 3000 / sizes[index] {
				s.add("", 0, 30*time.Minute+time.Duration(random.Int64N(int64(time.Hour))), sizes[index], "1,,"+queue+",")
			}
		}
		options := s.options(t)
		options.Until = new(schema.Duration(2 * day))
		report := runChecked(t, options, 500)
		if ratio := report.Queues[0].GPUHours / report.Queues[1].GPUHours; ratio < 2.7 || ratio > 3.5 {
			t.Errorf("with jobs of %v GPUs, the shares are %.2f to 1", sizes, ratio)
		}
	}
}
